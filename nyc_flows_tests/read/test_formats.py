import json
import struct
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows_tests.support.connector import Connector


def test_json_lines_keep_digits_strings_and_nesting(site):
    lines = (
        '{"id": 9007199254740993, "zip": "10001", "at": "2024-01-02", "tags": {"a": [1.10, "é"]}, "ok": true}\n\n'
        '{"ID": 2, "zip": "", "at": null, "late": 1.5}\n'
    )
    table = Connector(site, {"a.jsonl": lines}).load()
    assert list(table.types.values()) == ["BIGINT", "VARCHAR", "DATE", "VARCHAR", "BOOLEAN", "DOUBLE"]
    assert table.rows == [
        (9007199254740993, "10001", date(2024, 1, 2), '{"a":[1.10,"é"]}', True, None),
        (2, "", None, None, None, 1.5),
    ]


def test_bad_json_lines_are_rejected(site):
    bad = ['{"n": 1', "[1]", '{"n": 1, "n": 2}', '{"n": 2.5}', '{"t": "\\ud800"}', "[" * 100_000]
    table = Connector(site, {"a.ndjson": "\n".join(['{"n": 1}', *bad])}, mode="dropmalformed", schema={"n": "int"})
    assert table.load().rows == [(1,)]
    assert [reject[1:3] for reject in table.rejects] == list(enumerate(bad, 2))


def test_parquet_types_are_kept_or_stored_exactly(site):
    token = uuid.uuid4()
    columns = {
        " n ": pa.array([2**64 - 1], pa.uint64()),
        "list": [[{"x": 1}]],
        "clock": [time(1, 2)],
        "token": pa.array([token.bytes], pa.uuid()),
        "kind": pa.array(["a"]).dictionary_encode(),
        "unused": pa.array([None], pa.float64()),
    }
    table = Connector(site, {"y=1/[a]*.parquet": columns}).load()
    assert table.rows == [(2**64 - 1, [{"x": 1}], "01:02:00", str(token), "a", None, 1)]
    assert (table.types["n"], table.types["unused"]) == ("DECIMAL(20,0)", "DOUBLE")


def test_declared_types_are_checked_in_parquet(site):
    objects = {f"{n}.parquet": {"n": [1.0, 2.0], "at": ["2009-01-04 02:52:00", None], "t": [1, 2]} for n in range(9)}
    objects["5.parquet"] = objects["5.parquet"] | {"n": [1.0, 5.54]}
    table = Connector(
        site, objects, schema={"n": "long", "at": "timestamp", "t": "string"}, mode="dropmalformed"
    ).load()
    assert (table.rows[0], len(table.rows)) == ((1, datetime(2009, 1, 4, 2, 52), "1"), 17)
    assert [reject[:2] for reject in table.rejects] == [("5.parquet", 2)]


def test_a_decimal_too_wide_for_a_table_is_rounded_only_when_declared(site):
    objects = {"a.parquet": {"N": pa.array([Decimal("1.5")], pa.decimal256(76, 38))}}
    with pytest.raises(FlowsError, match="a decimal of 76 digits"):
        Connector(site, objects).sync()
    assert Connector(site, objects, schema={"n": "double"}).load().rows == [(1.5,)]


def test_a_truncated_parquet_object_is_named(site):
    table = Connector(site, {"a.parquet": {"n": [1]}})
    table.put("b.parquet", (site.root / "src/a.parquet").read_bytes()[:-20])
    with pytest.raises(FlowsError, match=r"b\.parquet: it is truncated"):
        table.sync()


@pytest.mark.parametrize(
    ("one", "other", "type_", "values"),
    [
        (pa.array([1], pa.int32()), [2**40], "BIGINT", [1, 2**40]),
        ([1], [0.5], "DOUBLE", [1, 0.5]),
        ([2**53 + 1], [0.5], "VARCHAR", ["9007199254740993", "0.5"]),
        (pa.array([1], pa.int32()), [Decimal("0.25")], "DECIMAL(12,2)", [1, Decimal("0.25")]),
        ([date(2024, 1, 2)], [datetime(2024, 1, 2, 3)], "TIMESTAMP", [datetime(2024, 1, 2), datetime(2024, 1, 2, 3)]),
        ([1], ["CSH"], "VARCHAR", ["1", "CSH"]),
        (pa.array([None], pa.float64()), [date(2024, 1, 2)], "DATE", [None, date(2024, 1, 2)]),
    ],
)
def test_parquet_types_widen_without_loss(site, one, other, type_, values):
    table = Connector(site, {"a.parquet": {"v": one}, "b.parquet": {"V": other}}).load()
    assert (table.types, table.rows) == ({"v": type_}, [(value,) for value in values])


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"a.parquet": {"v": [1]}, "b.parquet": {"v": [date(2024, 1, 2)]}}, "BIGINT in a.parquet and DATE in b.parq"),
        ({"a.csv": "v\nx\n", "b.parquet": {"v": [[1]]}}, r"VARCHAR in a.csv and BIGINT\[\] in b.parquet"),
        ({"a.parquet": {"v": [[1]]}, "b.parquet": {"v": [{"i": 1}]}}, r"BIGINT\[\] in a.parquet and STRUCT"),
        ({"a.parquet": {"v": [[1]]}, "b.parquet": {"v": [[True]]}}, r"BIGINT\[\] in a.parquet and BOOLEAN"),
        ({"a.parquet": {"v": [[2**53 + 1]]}, "b.parquet": {"v": [[0.5]]}}, "a.parquet has an integer that would be"),
        ({"a.csv": "v\n13/01/2024\n", "b.csv": "v\n01/13/2024\n"}, "day first in a.csv .* month first in b.csv"),
    ],
)
def test_an_impossible_drift_names_both_objects_until_it_is_declared_text(site, objects, message):
    table = Connector(site, objects)
    with pytest.raises(FlowsError, match=message):
        table.sync()
    table.configure(schema={"v": "string"})
    assert table.load().content.rows == 2


def test_durations_keep_their_meaning_in_every_unit_and_at_every_depth(site):
    wait = timedelta(minutes=90)
    objects = {
        f"{unit}.parquet": {
            "plain": pa.array([wait], type_),
            "deep": pa.array([{"waits": [wait, None], "n": 1}], pa.struct({"waits": pa.list_(type_), "n": pa.int64()})),
            "map": pa.array([[("k", wait)]], pa.map_(pa.string(), type_)),
        }
        for unit, type_ in ((unit, pa.duration(unit)) for unit in ("s", "ms", "us", "ns"))
    }
    expected = ("01:30:00", {"waits": ["01:30:00", None], "n": 1}, {"k": "01:30:00"})
    assert Connector(site, objects).load().rows == [expected] * 4
    shared = {f"{number}-{key}": columns for number in range(3) for key, columns in objects.items()}
    assert Connector(site, shared).load().rows == [expected] * 16


@pytest.mark.parametrize("schema", [{}, {"place": "binary"}])
def test_geometry_is_binary(site, schema):
    point = struct.pack("<BIdd", 1, 1, -73.9, 40.7)
    geo = {
        "version": "1.0.0",
        "primary_column": "place",
        "columns": {"place": {"encoding": "WKB", "geometry_types": []}},
    }
    table = Connector(site, schema=schema)
    pq.write_table(pa.table({"place": [point]}, metadata={"geo": json.dumps(geo)}), site.root / "src/a.parquet")
    assert (table.load().types, table.rows, len(point)) == ({"place": "BLOB"}, [(point,)], 21)


@pytest.mark.parametrize(
    ("one", "other", "type_", "values"),
    [
        ({"i": 2}, {"i": 3, "j": 9}, "STRUCT(i BIGINT, j BIGINT)", [{"i": 2, "j": None}, {"i": 3, "j": 9}]),
        ({"i": 2}, {"j": "x"}, "STRUCT(i BIGINT, j VARCHAR)", [{"i": 2, "j": None}, {"i": None, "j": "x"}]),
        ({"j": 1, "I": 2}, {"i": 3, "j": 4}, "STRUCT(i BIGINT, j BIGINT)", [{"i": 2, "j": 1}, {"i": 3, "j": 4}]),
        ([], ["x"], "VARCHAR[]", [[], ["x"]]),
        ([], [], "INTEGER[]", [[], []]),
        ([], [{"d": date(2024, 1, 2)}], "STRUCT(d DATE)[]", [[], [{"d": date(2024, 1, 2)}]]),
        ([1], [0.5], "DOUBLE[]", [[1], [0.5]]),
        (
            [{"a": None}],
            [{"a": [1], "b": 2}],
            "STRUCT(a BIGINT[], b BIGINT)[]",
            [[{"a": None, "b": None}], [{"a": [1], "b": 2}]],
        ),
    ],
    ids=str,
)
def test_structs_and_lists_widen(site, one, other, type_, values):
    table = Connector(site, {"a.parquet": {"v": [one]}}).load()
    table.put("b.parquet", {"v": [other]})
    assert (table.load().types, table.rows) == ({"v": type_}, [(value,) for value in values])
    table.sync(full=True)
    assert (table.types, table.rows) == ({"v": type_}, [(value,) for value in values])
