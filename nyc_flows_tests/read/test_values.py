import math
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from nyc_flows.read.inference.kinds import ZONED, ColumnFindings, target_of
from nyc_flows.read.inference.text_column import TextColumn
from nyc_flows.read.inference.values import ValueSpelling

MISFIT = "misfit"


def read(texts, declared=None, **spelling):
    column = TextColumn(pa.array(texts, pa.string()), ValueSpelling(**spelling), declared)
    target = target_of(ColumnFindings("c", column.kinds(())), None, declared)
    values, misfits = column.values(target)
    return target.type, [MISFIT if row in misfits else value for row, value in enumerate(values.to_pylist())]


@pytest.mark.parametrize(
    ("texts", "type_", "values"),
    [
        (["1", " -2 ", "NA", "NULL", None], "BIGINT", [1, -2, None, None, None]),
        (["1,234,567", "+5", "\N{MINUS SIGN}3"], "BIGINT", [1234567, 5, -3]),
        (["9223372036854775807"], "BIGINT", [2**63 - 1]),
        (["-73.947250366210937", "2.6299999999999999", ".5", "3"], "DOUBLE", [-73.947250366210937, 2.63, 0.5, 3]),
        (["1e-3", "1.000000000000000056e-01", "-inf", "2.5-"], "DOUBLE", [0.001, 0.1, -math.inf, -2.5]),
        (["true", "FALSE", "n/a"], "BOOLEAN", [True, False, None]),
        (["2024/1/31", "31 Jan 2024", "January 31, 2024", "31-JAN-2024"], "DATE", [date(2024, 1, 31)] * 4),
        (["01/02/2024", "13/02/2024"], "DATE", [date(2024, 2, 1), date(2024, 2, 13)]),
        (["01/02/2024", "02/13/2024"], "DATE", [date(2024, 1, 2), date(2024, 2, 13)]),
        (["3/25/2017 12:05 AM", "2017-03-25"], "TIMESTAMP", [datetime(2017, 3, 25, 0, 5), datetime(2017, 3, 25)]),
        (
            ["25/3/2017 12:05 AM", "1/3/2017 12:05:09 PM", None, "1/3/2017 1:05 PM", "1/3/2017 23:59"],
            "TIMESTAMP",
            [datetime(2017, 3, *at) if at else None for at in [(25, 0, 5), (1, 12, 5, 9), (), (1, 13, 5), (1, 23, 59)]],
        ),
        (["2017-03-25T20:05:00.5000000"], "TIMESTAMP", [datetime(2017, 3, 25, 20, 5, 0, 500000)]),
        (["2017-03-25T01:00:00Z", "2017-03-24 20:00 -0500"], ZONED, [datetime(2017, 3, 25, 1, tzinfo=UTC)] * 2),
    ],
)
def test_inferred_values(texts, type_, values):
    assert read(texts) == (type_, values)


@pytest.mark.parametrize(
    "texts",
    [
        ["007", "1"],
        ["9223372036854775808"],
        ["9007199254740993", "0.5"],
        ["999999999999999.99"],
        ["0.1234567890123456789"],
        ["1e999"],
        ["2310009E13"],
        ["+15551234567"],
        ["1,2"],
        ["$5"],
        ["(1)"],
        ["NA", "NULL", "US"],
        ["NA"],
        ["1", "2024-01-01"],
        ["07/04/96"],
        ["2024-01-01 10:00:00.123456789"],
        ["2024-01-01 25:00"],
        ["1/13/2024 13:00 PM"],
        ["1/32/2024 10:00"],
        ["2024-01-01 10:00", "2024-01-01 10:00Z"],
        [None],
    ],
)
def test_what_a_type_would_alter_stays_text(texts):
    assert read(texts) == ("VARCHAR", texts)


@pytest.mark.parametrize(
    ("declared", "texts", "values"),
    [
        ("INTEGER", ["5.0", "007", "1e3", "5.54", "2147483648", "inf"], [5, 7, 1000, MISFIT, MISFIT, MISFIT]),
        ("TINYINT", ["127", "128"], [127, MISFIT]),
        ("DOUBLE", ["$1,234.50", "(2)", "x", "1e999"], [1234.5, -2, MISFIT, MISFIT]),
        ("DECIMAL(4,2)", ["2.6299999999999999", "1.005", "100"], [Decimal("2.63"), MISFIT, MISFIT]),
        ("DECIMAL(4,2)", ["99", "100"], [99, MISFIT]),
        ("DECIMAL(38,2)", ["1" * 36 + ".01"], [Decimal("1" * 36 + ".01")]),
        ("BOOLEAN", ["Y", "0", "2"], [True, False, MISFIT]),
        ("DATE", ["2024-01-02 00:00:00", "2024-01-02 10:00:00"], [date(2024, 1, 2), MISFIT]),
        ("TIMESTAMP", ["2024-01-02T10:00:00-05:00"], [datetime(2024, 1, 2, 15)]),
        ("VARCHAR", ["NA", " 1"], ["NA", " 1"]),
    ],
)
def test_a_declared_type_refuses_what_it_would_change(declared, texts, values):
    assert read(texts, declared) == (declared, values)


@pytest.mark.parametrize(
    ("format_", "text", "value"),
    [
        ("%d/%m/%Y", "01/02/2024", datetime(2024, 2, 1)),
        ("%d/%m/%Y", "01.02.2024 10:30", datetime(2024, 2, 1, 10, 30)),
        ("%d/%m/%Y", "01/13/2024", MISFIT),
        ("%m/%d/%y", "07/04/96", datetime(1996, 7, 4)),
        ("%Y%m%d", "20140701", datetime(2014, 7, 1)),
        ("%Y-%d-%m", "2024-01-02", datetime(2024, 2, 1)),
    ],
)
def test_a_format_settles_the_order(format_, text, value):
    assert read([text], "TIMESTAMP", formats=(format_,))[1] == [value]


def test_decimal_commas():
    assert read(["1,5", "1.234", "1\N{NO-BREAK SPACE}234,5"], marks=",") == ("DOUBLE", [1.5, 1234, 1234.5])
    assert read(["1,5", "2"], marks=",") == ("DOUBLE", [1.5, 2])
    assert read(["192.168.100.200"], marks=",")[0] == "VARCHAR"
