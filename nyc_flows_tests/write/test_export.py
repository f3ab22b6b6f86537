import gzip
import json
import os
import shutil
from itertools import count

import duckdb
import pytest

from nyc_flows.connections.folder import Folder
from nyc_flows.model.errors import ConflictError, FlowsError, ProjectError
from nyc_flows.write.files import slices
from nyc_flows.write.files.names import MANIFEST, RECEIPT
from nyc_flows_tests.support.deliveries import Connector

OUT = "{type: folder, path: out, access: write}"
BY_DAY = "folders: '${day(yyyy/MM-dd)}'"


def days(month, *amounts):
    rows = ", ".join(f"(date '2016-{month:02}-{day:02}', {n})" for day, n in enumerate(amounts, 1) if n is not None)
    return f"from (values {rows}) v(day, n)"


def export(site, settings=""):
    return Connector(site, OUT, f"prefix: x, {settings}")


def files(site):
    root = site.root / "out/x"
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file() and p.name != RECEIPT}


def texts(site):
    return sorted(text.decode() for text in files(site).values())


def read(site, pattern, query="FROM t ORDER BY ALL"):
    return duckdb.connect().execute(f"WITH t AS (FROM '{site.root}/out/x/**/{pattern}') {query}").fetchall()


@pytest.mark.parametrize(
    ("settings", "pattern"),
    [
        ("format: parquet, compression: zstd", "*.parquet"),
        ("format: jsonl", "*.jsonl"),
        ("format: jsonl, compression: zstd", "*.jsonl.zst"),
        ("compression: gzip", "*.csv.gz"),
    ],
)
@pytest.mark.parametrize("folders", ["", ", folders: 'n/${n}'"])
def test_each_format_reads_back(site, settings, pattern, folders):
    rows = """from (values (1, 'a,"b"\nc', date '2016-01-02'), (2, null, null)) v(n, "it's ""x", day)"""
    export(site, settings + folders).holds(a=rows).deliver()
    assert read(site, pattern) == duckdb.sql(rows).fetchall()


def test_csv_keeps_null_and_empty_text_apart_and_follows_its_settings(site):
    export(site, "header: false, suffix: .txt.gz").holds(a="select null::text a, '' b").deliver()
    ((name, data),) = files(site).items()
    assert name.endswith(".txt.gz")
    assert gzip.decompress(data) == b',""\n'


def test_only_files_whose_rows_changed_are_written(site):
    connector = export(site, BY_DAY).holds(jan=days(1, 1, 2, 3), feb=days(2, 4))
    assert connector.reasons() == ("not delivered yet",)
    assert not (site.root / "out").exists()
    assert connector.deliver().computed == 4
    before = {p: p.stat().st_ino for p in (site.root / "out").rglob("*.csv")}

    # An unchanged slice is not even opened.
    (site.root / "store" / connector.manifest.content.files[1].key).unlink()
    delivered = connector.holds(jan=days(1, 1, 20, None), feb=days(2, 4)).deliver()
    assert (delivered.computed, delivered.slices, delivered.rows, delivered.changed) == (1, 3, 3, True)
    rewritten = [p.parent.name for p, inode in before.items() if p.exists() and p.stat().st_ino != inode]
    assert rewritten == ["01-02"]
    assert sorted(p.name for p in (site.root / "out/x/2016").iterdir()) == ["01-01", "01-02", "02-01"]
    again = connector.deliver()
    assert (again.computed, again.changed, again.delivered_at) == (0, False, delivered.delivered_at)
    assert connector.reasons() == ()


def test_foreign_files_stay_even_copies_of_ours(site):
    connector = export(site, BY_DAY).holds(jan=days(1, 1, 2))
    connector.deliver()
    ours = min((site.root / "out/x").rglob("*.csv"))
    shutil.copy(ours, f"{ours}.bak")
    shutil.copy(ours, site.root / "out/x")
    site.write("out/x/part-all.csv", "theirs")
    foreign = {key: data for key, data in files(site).items() if not key.startswith("2016") or key.endswith(".bak")}
    assert connector.reasons() == ()

    connector.configure("prefix: x, format: parquet")
    connector.deliver(full=True)
    assert {key: data for key, data in files(site).items() if not key.endswith(".parquet")} == foreign
    assert read(site, "*.parquet", "SELECT sum(n) FROM t") == [(3,)]


def test_an_export_inside_another_is_left_alone(site):
    inner = Connector(site, OUT, "prefix: x/inner, manifest: true").holds(a="select 1 a")
    inner.deliver()
    export(site).holds(a="select 2 a").deliver()
    assert inner.reasons() == ()


def test_what_is_deleted_or_altered_comes_back(site):
    connector = export(site, f"{BY_DAY}, manifest: true").holds(jan=days(1, 1, 2, 3))
    connector.deliver()
    whole = files(site)
    first, second, _ = sorted((site.root / "out/x").rglob("*.csv"))
    first.unlink()
    second.write_bytes(second.read_bytes().replace(b",2", b",9"))
    assert [reason.split(" ", 1)[1] for reason in connector.reasons()] == [
        "deleted at the destination",
        "altered at the destination",
    ]
    assert connector.deliver().computed == 2
    for damage in (lambda: site.write(f"out/x/{RECEIPT}", "{"), (site.root / "out/x" / MANIFEST).unlink):
        damage()
        assert connector.deliver().changed
        assert files(site) == whole


def test_the_manifest_lists_the_files_and_goes_with_its_setting(site):
    connector = export(site, "manifest: true").holds(jan=days(1, 1, 2), feb=days(2, 3))
    connector.deliver()
    found = files(site)
    listing = json.loads(found.pop(MANIFEST))
    assert {file["key"]: file["bytes"] for file in listing["files"]} == {key: len(data) for key, data in found.items()}
    assert (listing["rows"], listing["columns"][0]) == (3, {"name": "day", "type": "DATE"})
    connector.configure("prefix: x")
    assert connector.deliver().computed == 0
    assert files(site) == found


def test_an_empty_table_leaves_its_header_and_no_folders(site):
    connector = export(site, BY_DAY)
    connector.holds(jan=days(1, 1)).deliver()
    connector.holds(jan=f"{days(1, 1)} where false").deliver()
    assert texts(site) == ["day,n\n"]
    assert not (site.root / "out/x/2016").exists()
    connector.holds(jan=days(1, 1)).deliver()
    assert texts(site) == ["day,n\n2016-01-01,1\n"]


@pytest.mark.parametrize("folders", ["", "folders: '${k}'"])
def test_the_order_of_rows_is_kept_and_counts_as_a_change(site, folders):
    connector = export(site, folders)
    for direction in ("asc", "desc"):
        connector.holds(ordered=True, a=f"select i % 2 k, i from range(700000) r(i) order by i {direction}").deliver()
        for text in texts(site):
            numbers = [int(line[2:]) for line in text.splitlines()[1:]]
            assert numbers == sorted(numbers, reverse=direction == "desc")


def test_odd_values_stay_text_in_folders_that_readers_see(site):
    values = [None, "", "..", ".", "/etc", "../../y", "a\\b", "%2F", "_x", "NULL", "(null)", "a", "A", "é" * 300, "\n"]
    rows = " union all ".join(f"select {i} i, {'null' if v is None else f'$${v}$$'} v" for i, v in enumerate(values))
    connector = export(site, "format: parquet, folders: '${v}'").holds(a=rows)
    assert connector.deliver().slices == len(values)
    assert read(site, "*.parquet") == list(enumerate(values))
    assert [p.name for p in (site.root / "out").iterdir()] == ["x"]
    assert all(key.count("/") == 1 and key[0] not in "._" for key in files(site))
    assert connector.reasons() == ()


def test_too_many_folders_are_refused_before_any_is_made(site, monkeypatch):
    monkeypatch.setattr(slices, "MOST_FOLDERS", 2)
    with pytest.raises(FlowsError, match="more than 2 folders"):
        export(site, BY_DAY).holds(jan=days(1, 1, 2, 3)).deliver()
    assert files(site) == {}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("prefix: ../x", "inside its connection"),
        ("prefix: x, folders: 'a/../..'", "cannot be '.' or '..'"),
        ("prefix: x, folders: '${day'", "Cannot read"),
        ("prefix: x, folders: '${day(YYYY)}'", "'YYYY' is not a part"),
        ("prefix: x, suffix: /../a", "A suffix has"),
        ("prefix: x, compression: snappy", "snappy is for Parquet"),
        ("prefix: x, sync: merge", "is for a write connector with a table"),
    ],
)
def test_wrong_settings_are_refused_on_loading(site, settings, message):
    with pytest.raises(ProjectError, match=rf"flow.yaml:2: .*{message}"):
        Connector(site, OUT, settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("folders: '${dai}'", "Did you mean 'day'"),
        ("folders: '${n(yyyy)}'", "cast it to a date"),
        ("partition_by: [n, day]", "every column"),
    ],
)
def test_settings_that_do_not_fit_the_table_are_refused(site, settings, message):
    with pytest.raises(FlowsError, match=rf"flow.yaml:2: .*{message}"):
        export(site, settings).holds(jan=days(1, 1)).deliver()


def test_a_receipt_of_a_newer_format_is_refused(site):
    site.write(f"out/x/{RECEIPT}", '{"format": 99, "parts": []}')
    with pytest.raises(FlowsError, match="newer version"):
        export(site).holds(a="select 1 a").deliver()


def before_change(patch, number, action):
    """Runs `action` just before the destination's change with this number. Gives a list that then holds True."""
    numbers, reached = count(), []
    patch.setattr(slices, "_PUTS_AT_ONCE", 1)
    for method in (Folder.put, Folder.delete, Folder.swap):

        def changing(folder, *arguments, change=method):
            if folder.root.name == "out" and next(numbers) == number:
                reached.append(True)
                action()
            return change(folder, *arguments)

        patch.setattr(Folder, method.__name__, changing)
    return reached


# The claim, two files, the manifest, the deletion and the closing of the receipt.
CHANGES = range(6)
FIRST, SECOND, THIRD = days(1, 1, 2), days(1, 5, None, 6), days(1, 7, 2, None, 8)


def built_from_nothing(site, connector):
    shutil.rmtree(site.root / "out")
    connector.deliver()
    return files(site)


@pytest.mark.parametrize("step", CHANGES)
@pytest.mark.parametrize("then", [FIRST, THIRD], ids=["back", "on"])
def test_a_run_that_dies_at_any_step_is_repaired(site, monkeypatch, step, then):
    def die():
        site.write(f"out/x/2016/01-03/.nyc_flows-{os.urandom(16).hex()}.tmp", "half")
        raise KeyboardInterrupt

    connector = export(site, f"{BY_DAY}, manifest: true")
    connector.holds(jan=FIRST).deliver()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        before_change(patch, step, die)
        connector.holds(jan=SECOND).deliver()
    connector.holds(jan=then).deliver()
    assert not (site.root / "out/x/2016/01-03").exists()
    assert files(site) == built_from_nothing(site, connector)


@pytest.mark.parametrize("step", CHANGES)
def test_a_run_that_is_overtaken_at_any_step_says_so_and_nothing_stale_is_missed(site, monkeypatch, step):
    connector = export(site, f"{BY_DAY}, manifest: true")
    connector.holds(jan=FIRST).deliver()
    with monkeypatch.context() as patch, pytest.raises(ConflictError):
        before_change(patch, step, lambda: connector.holds(jan=THIRD).deliver())
        connector.holds(jan=SECOND).deliver()
    after_race, noticed = files(site), bool(connector.reasons())
    connector.deliver()
    repaired = files(site)
    assert repaired == built_from_nothing(site, connector)
    assert noticed or after_race == repaired


def test_a_run_that_is_slow_to_compute_writes_nothing_over_a_newer_one(site, monkeypatch):
    connector, compute = export(site).holds(jan=FIRST), slices.ExportSliceTask.__call__

    def slow(task, duck):
        monkeypatch.undo()
        connector.holds(jan=days(1, 9)).deliver()
        return compute(task, duck)

    monkeypatch.setattr(slices.ExportSliceTask, "__call__", slow)
    with pytest.raises(ConflictError):
        connector.deliver()
    assert (texts(site), connector.reasons()) == (["day,n\n2016-01-01,9\n"], ())


def test_two_runs_with_one_goal_both_finish(site, monkeypatch):
    connector = export(site).holds(jan=days(1, 1))
    overtaken = before_change(monkeypatch, 1, connector.deliver)
    connector.deliver()
    assert (overtaken, texts(site), connector.reasons()) == ([True], ["day,n\n2016-01-01,1\n"], ())


def test_a_bucket_is_mirrored_too(site, bucket):
    bucket.put("x/theirs.csv", b"theirs")
    connector = Connector(site, bucket.connection(), f"prefix: /x/, {BY_DAY}")
    assert connector.holds(jan=FIRST).deliver().target == f"s3://{bucket.name}/x/"
    assert connector.holds(jan=days(1, None, 2, 3)).deliver().computed == 1
    second, third = bucket.keys("x/2016/")
    bucket.put(second, b"altered")
    assert connector.deliver().computed == 1
    assert [bucket.get(key) for key in (second, third)] == [b"day,n\n2016-01-02,2\n", b"day,n\n2016-01-03,3\n"]
    assert (bucket.get("x/theirs.csv"), connector.reasons()) == (b"theirs", ())
