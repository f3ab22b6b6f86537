"""Tables are ordinary Delta tables to other readers."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from deltalake import DeltaTable

from nyc_flows.store import delta_log
from nyc_flows_tests.support.site import Site


def delta(site):
    return DeltaTable(site.root / "store/f/t")


def test_every_type_is_stored_exactly(tmp_path):
    site = Site(tmp_path / "a folder's [odd] name")
    values = {
        "true": True,
        "1::TINYINT": 1,
        "4000000000::UINTEGER": 4000000000,
        "sum(9007199254740993)": Decimal(9007199254740993),
        "1.50::DECIMAL(8,2)": Decimal("1.50"),
        "0.5::FLOAT": 0.5,
        "'a'::BLOB": b"a",
        "DATE '2016-01-02'": date(2016, 1, 2),
        "TIMESTAMP_NS '2016-01-02 03:04:05'": datetime(2016, 1, 2, 3, 4, 5),
        "TIMESTAMPTZ '2016-01-02 03:04:05-05'": datetime(2016, 1, 2, 8, 4, 5, tzinfo=UTC),
        "TIME '03:04:05'": "03:04:05",
        "INTERVAL 2 DAY": "2 days",
        "[1, 2]::UBIGINT[2]": [1, 2],
        "{'a b': [DATE '2016-01-02']}": {"a b": [date(2016, 1, 2)]},
        "MAP {'k': 1}": [("k", 1)],
        "NULL": None,
    }
    site.flow("", t="SELECT " + ", ".join(f'{value} AS "c {index}"' for index, value in enumerate(values)))
    site.build()
    (row,) = delta(site).to_pyarrow_table(engine="datafusion").to_pylist()
    assert list(row.values()) == list(values.values())


def test_a_schema_change_is_one_commit_and_keeps_untouched_files(site):
    site.flow("read:\n  t: {connection: src, prefix: '2016'}")
    site.write("src/2016-01.csv", "a\n1\n")
    site.build()
    identity = delta(site).metadata().id
    site.write("src/2016-02.csv", "a,at\n2,2016-02-01 10:00:00\n")
    assert site.build()["f.t"].computed == 1
    assert (delta(site).version(), delta(site).metadata().id) == (1, identity)
    assert delta(site).to_pyarrow_table(engine="datafusion").sort_by("a").to_pydict() == {
        "a": [1, 2],
        "at": [None, datetime(2016, 2, 1, 10)],
    }


def test_checkpoints_keep_the_table_readable(site, monkeypatch):
    monkeypatch.setattr(delta_log, "_CHECKPOINT_EVERY", 2)
    for number in range(4):
        site.flow("", t=f"SELECT {number} AS n")
        site.build()
    assert list(site.root.glob("store/f/t/_delta_log/*.checkpoint.parquet"))
    assert delta(site).to_pyarrow_table(engine="datafusion").to_pydict() == {"n": [3]}


@pytest.mark.parametrize("command", ["run", "full"])
def test_a_newer_format_is_refused_and_left_alone(site, command):
    site.flow("", t="SELECT 1 AS n")
    site.build()
    (manifest,) = site.root.glob("store/f/t/_nyc/manifests/*")
    manifest.write_text(json.dumps({"format": 99}))
    assert "needs a newer nyc_flows" in site.run(full=command == "full")["f.t"].error
    assert delta(site).version() == 0
