"""History leaves a table's Delta log only through `clean`."""

import os
import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from nyc_flows.model.errors import ConflictError
from nyc_flows.model.ref import Ref
from nyc_flows.store import delta_log, tables
from nyc_flows.store.clean import clean
from nyc_flows.store.store import Store

TABLE = Ref("f", "t")


@pytest.fixture(params=["folder", "s3"])
def store(site, request, monkeypatch, tmp_path):
    if request.param == "s3":
        bucket = request.getfixturevalue("bucket")
        monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.endpoint)
        monkeypatch.setenv("NYC_FLOWS_CACHE", str(tmp_path / "cache"))
        site.write("project.yaml", f"store: s3://{bucket.name}/lake")
    monkeypatch.setattr(delta_log, "_CHECKPOINT_EVERY", 3)
    return Store(site.load().store)


in_a_folder = pytest.mark.parametrize("store", ["folder"], indirect=True)


def build(site, numbers):
    for number in numbers:
        site.flow("", t=f"SELECT {number} AS n")
        site.build()


def value(store, version=None):
    table = DeltaTable(store.objects.url("f/t"), version, store.delta_options())
    (row,) = table.to_pyarrow_table(engine="datafusion").to_pylist()
    return row["n"]


def log_files(store):
    return [entry.key.rpartition("/")[2].lstrip("0") for entry in store.objects.entries("f/t/_delta_log/")]


@in_a_folder
def test_a_checkpoint_drops_no_old_history(site, store):
    for number in range(7):
        build(site, [number])
        for file in site.root.glob("store/f/t/_delta_log/*"):
            os.utime(file, (time.time() - 90 * 86400,) * 2)
    assert [version for version, *_ in tables.history(store, TABLE)] == [6, 5, 4, 3, 2, 1, 0]
    assert value(store, 0) == 0


def test_clean_removes_the_log_entries_past_its_retention(site, store):
    build(site, range(3))
    horizon = datetime.now(UTC)
    build(site, [3, 4])
    clean(store, TABLE, [], timedelta(days=1))
    assert delta_log.versions(store, TABLE) == [0, 1, 2, 3, 4]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nyc_flows.store.clean.time", type("Clock", (), {"time": horizon.timestamp}))
        clean(store, TABLE, [], timedelta(0))
    assert delta_log.versions(store, TABLE) == [2, 3, 4]
    assert [value(store, version) for version in (2, 3, 4, None)] == [2, 3, 4, 4]

    clean(store, TABLE, [], timedelta(0))
    assert log_files(store) == ["4.checkpoint.parquet", "4.json", "_last_checkpoint"]
    assert value(store) == 4
    site.flow("", t="SELECT 5.5::DOUBLE AS n")
    site.build()
    assert value(store) == 5.5


@in_a_folder
def test_the_log_stays_whole_when_no_checkpoint_can_replace_it(site, store, monkeypatch):
    build(site, range(2))
    monkeypatch.setattr(DeltaTable, "create_checkpoint", lambda _: 1 / 0)
    clean(store, TABLE, [], timedelta(0))
    assert (delta_log.versions(store, TABLE), value(store)) == ([0, 1], 1)


@in_a_folder
def test_a_run_that_slept_through_a_clean_cannot_commit_under_a_freed_number(site, store):
    unbuilt = tables.read_snapshot(store, TABLE)
    build(site, [0])
    first = tables.read_snapshot(store, TABLE)
    build(site, [1, 2])
    clean(store, TABLE, [], timedelta(0))
    for base in (unbuilt, first):
        with pytest.raises(ConflictError):
            tables.commit(store, base, first.manifest)
    assert delta_log.versions(store, TABLE) == [2]


@in_a_folder
def test_another_tools_recent_commits_are_retained_too(site, store):
    write_deltalake(store.objects.url("f/t"), pa.table({"n": [7]}))
    build(site, [1])
    clean(store, TABLE, [], timedelta(days=1))
    assert value(store, 0) == 7
