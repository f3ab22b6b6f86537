"""The fast parser must never read a block otherwise than the plain parser does."""

from random import Random

import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.formats import text
from nyc_flows.read.formats.csv import fast_parser
from nyc_flows_tests.support.connector import Connector

HEADER = ["n", "x", "day", "at", "note"]
ROW = ["12", "-1.5", "2016-01-31", "2016-01-31 23:59:59", "text"]
ODD_FIELDS = [
    *("", " ", " 7", "7 ", "007", "+7", "1e3", "1.0", "1,5", "1.234", "NA", "nan", "inf", "0x1F", "9" * 20, "-9999"),
    *("2016-02-30", "2016-01-31", "2016-01-31T10:00", "2016-01-31 10:00:00Z", "2016-01-31 10:00:00.1234567"),
    *("é", "a\rb", "7\r", "a,b", "#", '""', '" "', '"7"', '"-9999"', '"NA"', '"a,b"', '"a;b"', '5" disk', '"a""b"'),
    *('"a\nb"', '"a\r\nb"', '"7\n"', '"open', '"a"b'),
]
ODD_LINES = ["", "1|2", "||||", "|".join(ROW) + "|", "|".join(ROW[:-1]), "|".join(ROW) + "\r", " ", "NA|NA|NA|NA|"]
SETTINGS = {
    "inferred": {},
    "declared": {"schema": {"n": "int", "x": "float", "day": "date", "at": "timestamp"}},
    "null values": {"null_values": ["-9999", "text"]},
    "decimal comma": {"decimal": ",", "delimiter": ";"},
    "no quotes": {"quote": "none"},
}


def odd_line(random):
    if random.random() < 0.25:
        return random.choice(ODD_LINES)
    row = list(ROW)
    row[random.randrange(len(row))] = random.choice(ODD_FIELDS)
    return "|".join(row)


def outcome(table):
    try:
        table.sync(full=True)
    except FlowsError as error:
        return str(error)
    return repr((table.content.columns, table.rows, table.rejects))


@pytest.mark.parametrize("case", SETTINGS)
def test_both_parsers_give_the_same_table(site, monkeypatch, case, rounds=30):
    monkeypatch.setattr(text, "FIRST_BYTES", 200)
    settings, random, parse_fast, taken = SETTINGS[case], Random(case), fast_parser.parse_fast, []
    table = Connector(site, mode="permissive", **settings)

    def spy(*arguments):
        taken.append(parse_fast(*arguments))
        return taken[-1]

    for _ in range(rounds):
        odd = [odd_line(random) for _ in range(random.randint(1, 2))]
        content = "\n".join(["|".join(HEADER), *["|".join(ROW)] * 8, *odd, "|".join(ROW), ""])
        content = content.replace("-1.5", f"-1{settings.get('decimal', '.')}5")
        table.put("a.csv", content.replace("|", settings.get("delimiter", ",")))
        monkeypatch.setattr(fast_parser, "parse_fast", spy)
        fast = outcome(table)
        monkeypatch.setattr(fast_parser, "parse_fast", lambda *arguments: None)
        assert fast == outcome(table), odd
    assert sum(rows is not None and bool(rows.typed) for rows in taken) > rounds / 4
