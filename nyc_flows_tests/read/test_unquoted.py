"""Large plain blocks go through Polars, which must never read one otherwise than Arrow does."""

from random import Random

import pytest

from nyc_flows.read.formats import text as chunks
from nyc_flows.read.formats import unquoted

HEADER = "n,x,day,at,note\n"
ROW = ["12", "-1.5", "2016-01-31", "2016-01-31 23:59:59", "text"]
ODD_FIELDS = [
    "",
    " ",
    " 7",
    "7 ",
    "007",
    "+7",
    "1e3",
    "1.0",
    "NA",
    "nan",
    "inf",
    "0x1F",
    "é",
    "2016-02-30",
    "2016-01-31",
]
ODD_FIELDS += ["2016-01-31T10:00", "2016-01-31 10:00:00Z", "2016-01-31 10:00:00.1234567", "9" * 20, "a\rb", "a,b", "#"]
ODD_LINES = ["", "1,2", ",,,,", ",".join(ROW) + ",", ",".join(ROW[:-1]), ",".join(ROW) + "\r", " "]


def odd_line(random):
    if random.random() < 0.3:
        return random.choice(ODD_LINES)
    row = list(ROW)
    row[random.randrange(len(row))] = random.choice(ODD_FIELDS)
    return ",".join(row)


@pytest.mark.parametrize("schema", ["{}", "{n: bigint, x: double, day: date, at: timestamp}"])
def test_both_parsers_give_the_same_table(site, monkeypatch, schema):
    monkeypatch.setattr(chunks, "FIRST_BYTES", 200)
    random, parse, taken = Random(0), unquoted.read_unquoted, []
    monkeypatch.setattr(unquoted, "read_unquoted", lambda *block: taken.append(parse(*block)) or taken[-1])
    site.flow(f"read:\n  t: {{connection: src, match: a.csv, mode: permissive, schema: {schema}}}")
    for _ in range(40):
        lines = [*[",".join(ROW)] * 8, *(odd_line(random) for _ in range(random.randint(1, 2))), ",".join(ROW)]
        site.write("src/a.csv", (HEADER + "\n".join(lines) + "\n").encode())
        results = []
        for from_bytes in (0, 1 << 30):
            monkeypatch.setattr(unquoted, "FROM_BYTES", from_bytes)
            outcome = site.run(full=True)["f.t"]
            rows = outcome.error or site.rows("t", "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM t ORDER BY ALL")
            results.append((rows, outcome.rejected, outcome.manifest and outcome.manifest.content.columns))
        assert results[0] == results[1], lines
    assert any(table is not None for table in taken)
