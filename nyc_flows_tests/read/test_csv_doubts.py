"""Delimited text that can be read in two ways is read right, or refused with the setting that decides."""

from datetime import date, datetime

import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.formats import text
from nyc_flows_tests.support.connector import Connector

TOOLS = "tool,,\nsaw,steel,long\nawl,steel,short\nmop,wood,long\n"
GAUGES = "G01,20240301,RAIN,12,,W\nG01,20240301,SNOW,0,,W\nG01,20240302,RAIN,7,,W\n"
INCHES = 'id\tpart\n1\t"wide\n2\tbolt\n3\tpipe 2"\n4\tnut\n'
INCH_ROWS = [(1, '"wide'), (2, "bolt"), (3, 'pipe 2"'), (4, "nut")]

DOUBTS = {
    "header or title": (TOOLS, "skip_rows: 0", {"skip_rows": 0}, [tuple(row.split(",")) for row in TOOLS.split()[1:]]),
    "title right above text": ("Tools\ntool,use\nsaw,cut\n", "skip_rows", {"skip_rows": 1}, [("saw", "cut")]),
    "title or header": ("Tools,,\na,b,c\nx,y,z\n", "skip_rows: 1", {"skip_rows": 1}, [("x", "y", "z")]),
    "one late number": ("t,,\na,b,c\nd,e,f\ng,h,5\n", "skip_rows: 1", {"skip_rows": 1}, [tuple("def"), tuple("gh5")]),
    "no header, text first": (
        GAUGES,
        "header: false",
        {"header": False},
        [
            ("G01", 20240301, "RAIN", 12, None, "W"),
            ("G01", 20240301, "SNOW", 0, None, "W"),
            ("G01", 20240302, "RAIN", 7, None, "W"),
        ],
    ),
    "no header, a year": ("saw,1999\nawl,2004\n", "header: false", {"header": False}, [("saw", 1999), ("awl", 2004)]),
    "no header, all text": (
        "saw,steel\nawl,steel\n",
        "header: false",
        {"header": False},
        [("saw", "steel"), ("awl", "steel")],
    ),
    "swallowed rows": (INCHES, "quote: none", {"quote": "none"}, INCH_ROWS),
    "swallowed rows with commas": (INCHES.replace("\t", ","), "quote: none", {"quote": "none"}, INCH_ROWS),
    "a field that does span lines": (
        INCHES,
        "quote: '\"'",
        {"quote": '"'},
        [(1, "wide\n2\tbolt\n3\tpipe 2"), (4, "nut")],
    ),
    "leading quote": (
        'id\tpart\n1\tnut\n2\t"Best" bolt\n3\tpin\n',
        "quote: none",
        {"quote": "none"},
        [(1, "nut"), (2, '"Best" bolt'), (3, "pin")],
    ),
    "backslash": (
        'id,part\n1,"a \\"long\\" bolt"\n2,"nut, small"\n3,C:\\temp\n4,"\\\\"\n',
        "escape: '\\'",
        {"escape": "\\"},
        [(1, 'a "long" bolt'), (2, "nut, small"), (3, "C:\\temp"), (4, "\\")],
    ),
    "single quotes": (
        "id,part\n1,nut\n2,'nut, small'\n",
        'quote: "\'"',
        {"quote": "'"},
        [(1, "nut"), (2, "nut, small")],
    ),
    "comment among rows": (
        'id,part\n1,nut\n# checked\n2,"two\n# lines"\n',
        "comment: '#'",
        {"comment": "#"},
        [(1, "nut"), (2, "two\n# lines")],
    ),
    "comment or header": (
        "# made in May, by hand\ntool,use\nsaw,cut\n",
        "comment: '#'",
        {"comment": "#"},
        [("saw", "cut")],
    ),
}


@pytest.mark.parametrize("case", DOUBTS)
def test_the_error_names_the_setting_that_reads_it_right(site, case):
    content, advice, settings, rows = DOUBTS[case]
    table = Connector(site, {"a.csv": content})
    with pytest.raises(FlowsError) as raised:
        table.sync()
    assert advice in str(raised.value)
    assert "mode" not in str(raised.value)
    table.configure(**settings)
    assert table.load().rows == rows


def test_swallowed_rows_are_found_in_a_late_block_and_in_a_lenient_mode(site, monkeypatch):
    monkeypatch.setattr(text, "FIRST_BYTES", 300)
    content = INCHES.replace("\n", "\n" + "0\tpin\n" * 200, 1)
    with pytest.raises(FlowsError, match=r"line 202: a quote joins 3 lines"):
        Connector(site, {"a.tsv": content}, mode="permissive").sync()


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("# gauge 7\n# depth: mm, daily\nyear,month,mm\n2020,1,4.5\n2020,2,1.5\n", ["year", "month", "mm"], 2),
        ('# a "note\n' * 60 + "\nyear;mm\n2020;4\n", ["year", "mm"], 1),
        ("# made by hand\ntool,use\nsaw,cut\n", ["tool", "use"], 1),
        ("#id,tool\n1,saw\n", ["#id", "tool"], 1),
        ("##version 4\n#id\ttool\n1\tsaw\n", ["#id", "tool"], 1),
        ("#,tool\n#1,saw\n#2,awl\nlast,mop\n", ["#", "tool"], 3),
        ("# of rides,day\n4,2024-01-02\n", ["# of rides", "day"], 1),
        ("#colour\n#fff\nred\n", ["#colour"], 2),
        ("Tools\n\ntool,use\nsaw,cut\n", ["tool", "use"], 1),
        ("Tools,\n,\ntool,use\nsaw,cut\n", ["tool", "use"], 1),
        ("shop,2024-01-01,2024-01-02\nx,1,2\n", ["shop", "2024-01-01", "2024-01-02"], 1),
        ("shop,1,2,3,4,5\nx,9,9,9,9,9\n", ["shop", *"12345"], 1),
        ('id,note\n1,"Hello\nworld, again"\n', ["id", "note"], 1),
    ],
    ids=lambda value: str(value)[:16],
)
def test_what_is_not_in_doubt_needs_no_setting(site, content, names, rows):
    table = Connector(site, {"a.csv": content}).load()
    assert (list(table.types), len(table.rows)) == (names, rows)


def test_a_total_is_found_on_a_last_line_with_no_end(site):
    with pytest.raises(FlowsError, match="line 3: the row looks like a total"):
        Connector(site, {"a.csv": "day,n\n2016-01-01,1\nTotal,1"}).sync()


@pytest.mark.parametrize("settings", [{"quote": "ab"}, {"escape": "none"}, {"quote": ";", "delimiter": ";"}], ids=str)
def test_a_quote_or_an_escape_is_one_sign(site, settings):
    with pytest.raises(FlowsError, match=r"The (quote|escape) (must be one|and the delimiter)"):
        Connector(site, {"a.csv": "a\n1\n"}, **settings).sync()


@pytest.mark.parametrize("schema", [{}, {"at": "timestamp"}])
def test_the_timestamps_of_nyc_open_data(site, schema):
    content = '"id","at"\n"1","2020 Nov 04 12:32:24 PM"\n"2","2020 Jan 15 01:02:03 AM"\n'
    rows = Connector(site, {"a.csv": content}, schema=schema).load().rows
    assert rows == [(1, datetime(2020, 11, 4, 12, 32, 24)), (2, datetime(2020, 1, 15, 1, 2, 3))]


def test_eight_digits_are_a_date_only_where_one_is_declared(site):
    table = Connector(site, {"a.csv": "day,mm\n20090101,0\n", "b.parquet": {"day": [20090102], "mm": [5]}}).load()
    assert table.types["day"] == "BIGINT"
    table.configure(schema={"day": "date"})
    assert table.load().rows == [(date(2009, 1, 1), 0), (date(2009, 1, 2), 5)]
    table.put("a.csv", "day,mm\n20091301,0\n")
    with pytest.raises(FlowsError, match="cannot hold '20091301'"):
        table.sync()
