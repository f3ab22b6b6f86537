import gzip
import json
from random import Random

import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.formats import text
from nyc_flows_tests.support.connector import Connector
from nyc_flows_tests.support.site import Site

RECORDS = [{"n": 1, "t": 'é "}] \\'}, {"n": 2.5, "t": None}, {"n": -30000, "t": "{"}]
ROWS = [tuple(record.values()) for record in RECORDS]
FORMS = {
    "array": (json.dumps(RECORDS, indent=2), {}),
    "array on one line": (json.dumps(RECORDS, ensure_ascii=False), {}),
    "an array on each line": (json.dumps(RECORDS[:2]) + "\n[]\n" + json.dumps(RECORDS[2:]), {}),
    "concatenated": ("".join(map(json.dumps, RECORDS)), {}),
    "pretty objects": ("\ufeff" + "\r\n".join(json.dumps(record, indent=1) for record in RECORDS), {}),
    "lines": ("\n".join(map(json.dumps, RECORDS)), {}),
    "under a key": (json.dumps({"size": 12345.678, "data": RECORDS, "next": None}, indent=2), {"records": "data"}),
    "under a path": (json.dumps({"data": 1, "result": {"ok": True, "rows": RECORDS}}), {"records": "result.rows"}),
    "pages": ("\n".join(json.dumps({"a.b": page}) for page in (RECORDS[:1], [], RECORDS[1:])), {"records": "a.b"}),
}


@pytest.mark.parametrize("piece_bytes", [7, 1 << 20])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_json_reads_the_same(site, monkeypatch, form, piece_bytes):
    monkeypatch.setattr(text, "FIRST_BYTES", piece_bytes)
    monkeypatch.setattr(text, "CHUNK_BYTES", piece_bytes)
    content, settings = FORMS[form]
    table = Connector(site, {"a.json": content}, mode="dropmalformed", **settings).load()
    assert (table.types, table.rows, table.content.rejected) == ({"n": "DOUBLE", "t": "VARCHAR"}, ROWS, 0)


def test_an_array_may_be_far_longer_than_the_limit_on_one_value(site, monkeypatch):
    for name in ("FIRST_BYTES", "CHUNK_BYTES", "LONGEST_LINE"):
        monkeypatch.setattr(text, name, 2000)
    table = Connector(site, {"a.json.gz": gzip.compress(json.dumps({"data": RECORDS * 300}).encode())})
    with pytest.raises(FlowsError, match=r"longer than the limit .* set records"):
        table.sync()
    table.configure(records="data")
    assert table.load().rows == ROWS * 300


@pytest.mark.parametrize(
    ("key", "content", "settings", "message"),
    [
        ("events-1.gz", gzip.compress(b'{"id":1,"kind":"a"}\n{"id":2,"kind":"b"}\n'), {}, r"Set format: jsonl\."),
        ("events", FORMS["array"][0], {}, r"Set format: json\."),
        ("a.jsonl", FORMS["array"][0], {}, r"set format: json\."),
        ("a.json", FORMS["under a key"][0], {}, r"set records: data\."),
        ("a.json", json.dumps({"result": {"rows": RECORDS}}), {}, r"set records: result\.rows\."),
        ("a.json", FORMS["under a key"][0], {"records": "dat"}, "no array under the key 'dat'.* Did you mean 'data'"),
        ("a.json", FORMS["array"][0], {"records": "data"}, "no array under the key 'data'"),
        ("a.json", FORMS["array"][0][:-2], {}, "line 13 is not valid JSON .it ends too early"),
        ("a.json", '[\n{"n": 1},\n{"n": 2,}\n]', {}, "line 3 is not valid JSON"),
        ("a.json", "[" * 100_000, {}, "nested too deeply"),
        ("a.json", '[{"t": "é"}]'.encode("cp1252"), {}, "Set encoding"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_what_would_lose_rows_is_an_error_in_every_mode(site, key, content, settings, message):
    with pytest.raises(FlowsError, match=message):
        Connector(site, {key: content}, mode="dropmalformed", **settings).sync()


def test_objects_that_share_a_line_of_json_lines_are_not_advised_to_be_dropped(site):
    with pytest.raises(FlowsError, match=r"line 1: .* set format: json\.$"):
        Connector(site, {"a.jsonl": FORMS["concatenated"][0]}).sync()


def test_a_single_object_is_a_row(site):
    order = {"order_id": 7, "items": [{"n": 1}]}
    assert Connector(site, {"a.json": json.dumps(order, indent=2)}).load().rows == [(7, '[{"n":1}]')]
    assert Connector(site, {"a.json": json.dumps({"data": [{"n": 1}]})}, records=".").load().rows == [('[{"n":1}]',)]


def test_bad_items_and_lines_are_rejected_with_their_line(site):
    objects = {"a.json": '[\n{"n": 1},\n5,\n{"n": 1,\n "n": 2},\n{"n": 2}]', "b.json": '{"n": 3}\n{"n":\n{"n": 4}\n'}
    table = Connector(site, objects | {"c.json": "[]"}, mode="dropmalformed").load()
    assert (table.rows, table.content.notes) == ([(1,), (2,), (3,), (4,)], ())
    assert [reject[:2] for reject in table.rejects] == [("a.json", 3), ("a.json", 4), ("b.json", 2)]


@pytest.mark.parametrize(
    ("lines", "types", "rows"),
    [
        (
            ['{"id":"a","Id":"x"}', '{"Id":"y","id":"b"}', '{"Id":"z"}'],
            {"id": "VARCHAR", "Id_1": "VARCHAR"},
            [("a", "x"), ("b", "y"), (None, "z")],
        ),
        (['{"t":1,"T":900}', '{"T":901}'], {"t": "BIGINT", "T_1": "BIGINT"}, [(1, 900), (None, 901)]),
        (
            ['{"t":1}', '{"T":"x"}', '{"T":"y","t":2}'],
            {"t": "BIGINT", "T_1": "VARCHAR"},
            [(1, None), (None, "x"), (2, "y")],
        ),
    ],
)
@pytest.mark.parametrize("one_object", [True, False])
def test_keys_that_differ_only_in_case_keep_their_own_columns(site, lines, types, rows, one_object):
    objects = {"a.jsonl": "\n".join(lines)} if one_object else {f"{n}.jsonl": line for n, line in enumerate(lines)}
    table = Connector(site, objects).load()
    assert (table.types, table.rows) == (types, rows)


def test_clashing_keys_end_equal_to_a_build_from_nothing(site, tmp_path):
    random, present = Random(1), {"0.jsonl": '{"k": 1}'}
    table = Connector(site, present, on_delete="remove")
    for step in range(12):
        key = f"{random.randint(1, 3)}.jsonl"
        records = (
            {name: random.choice([1, "x"]) for name in random.sample(["ab", "AB", "Ab", "k"], random.randint(1, 2))}
            for _ in "12"
        )
        present[key] = "\n".join(map(json.dumps, records))
        table.put(key, present[key])
        table.sync()
        fresh = Connector(Site(tmp_path / f"fresh{step}"), present).load()
        assert (table.content.columns, table.rows) == (fresh.content.columns, fresh.rows)
