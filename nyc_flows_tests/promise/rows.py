"""Random source rows, from so few values that joins match and rows repeat."""

import re

COLUMNS = {"t": "TIMESTAMP", "u": "DATE", "k": "BIGINT", "v": "BIGINT"}

# The last week of January runs into February, and a moment before midnight rounds into the next month.
TIMES = {
    "2016-01": ["2016-01-05 08:00:00", "2016-01-31 00:00:00", "2016-01-31 23:59:59.9"],
    "2016-02": ["2016-02-01 00:00:00", "2016-02-01 10:00:00", "2016-02-29 00:00:00"],
    "2016-03": ["2016-03-01 00:00:00", "2016-03-31 12:00:00"],
    "2016-04": ["2016-04-01 00:00:00"],
}
ANY_TIME = [*(time for times in TIMES.values() for time in times), "2009-01-01 00:00:00", None]


def random_row(random, month):
    time = random.choice(TIMES[month] if random.random() < 0.75 else ANY_TIME)
    other = random.choice([time, *ANY_TIME])
    return time, other and other[:10], random.choice([0, 1, 1, 2, None]), random.choice([0, 1, 2, 3, 4, None])


def random_rows(random, month):
    return [random_row(random, month) for _ in range(random.randint(1, 6))]


def plain(query):
    """The query for plain DuckDB, where an input is a table of its own name."""
    return re.sub(r"\{\{(\w+)\}\}", r"\1", query)
