"""Receipts of format 1, which named no owner."""

import json

import pytest

from nyc_flows.model.digest import digest
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.schema import Column
from nyc_flows.write import delivery
from nyc_flows.write.files import layout
from nyc_flows.write.files.names import RECEIPT
from nyc_flows.write.ownership import TargetOwnedError
from nyc_flows_tests.support.databases import only
from nyc_flows_tests.support.deliveries import NEW, OLD, Connector, connector_to, held, table
from nyc_flows_tests.support.site import Site


def export(site, settings=""):
    return Connector(site, f"{{type: folder, path: {site.root.parent}/out, access: write}}", f"prefix: x, {settings}")


def in_format_1(text):
    fields = {name: value for name, value in json.loads(text).items() if name not in ("owner", "marked")}
    return json.dumps(fields | {"format": 1})


def downgrade_export(site):
    receipt = site.root.parent / "out/x" / RECEIPT
    receipt.write_text(in_format_1(receipt.read_text()))
    return receipt


def receipt_in(database):
    return database.execute("SELECT receipt FROM _nyc_flows_receipts")[0][0]


def downgrade_table(database):
    database.execute(f"UPDATE _nyc_flows_receipts SET receipt = '{in_format_1(receipt_in(database))}'")
    if database.kind == "sqlite":
        # Tables had no mark there.
        database.execute(
            "ALTER TABLE t RENAME TO marked",
            "CREATE TABLE t (\n\tid INTEGER, \n\tname TEXT\n)",
            "INSERT INTO t SELECT * FROM marked",
            "DROP TABLE marked",
        )


def plan_of(connector):
    return delivery.pending(connector.project, connector.write, connector.manifest)


def test_an_export_is_claimed_and_not_written_again(site, tmp_path):
    connector = export(site, "manifest: true").holds(a=table(OLD))
    first = connector.deliver()
    receipt = downgrade_export(site)
    assert (plan_of(connector).reasons, plan_of(connector).record_only) == ((), True)
    again = connector.deliver()
    assert (again.computed, again.changed, again.delivered_at) == (0, False, first.delivered_at)
    assert (json.loads(receipt.read_text())["format"], plan_of(connector).record_only) == (2, False)
    with pytest.raises(TargetOwnedError):
        export(Site(tmp_path / "second")).holds(a=table(NEW)).deliver()


@pytest.mark.parametrize(
    ("settings", "recorded"),
    [
        ("", "54a5e47e76a4c63bbe74bd49c8d18302"),
        ("format: jsonl, partition_by: n", "e333cbae6be21d62429481a2e4338080"),
        ("format: parquet, folders: '${day(yyyy)}'", "401e04274179d5a8550713567c864615"),
    ],
)
def test_layouts_have_the_digests_that_receipts_of_format_1_hold(site, settings, recorded):
    columns = (Column("day", "DATE"), Column("n", "DOUBLE"))
    assert digest(layout.layout_of(export(site, settings).write, columns, ordered=False).description) == recorded


@pytest.mark.parametrize("folders", ["", "folders: '${id}'"])
def test_json_lines_that_were_written_with_nan_are_written_again(site, tmp_path, monkeypatch, folders):
    connector = export(site, f"format: jsonl, {folders}").holds(a="select 1 id, ['nan'::double] n")
    with monkeypatch.context() as patch:
        patch.setattr(layout, "json_value", lambda value, _: value)
        patch.setattr(layout, "may_hold_nan", lambda _: False)
        connector.deliver()
    downgrade_export(site)
    (file,) = (tmp_path / "out").rglob("*.jsonl")
    assert file.read_text() == '{"id":1,"n":[NaN]}\n'
    assert connector.deliver().changed
    assert file.read_text() == '{"id":1,"n":[null]}\n'


@pytest.mark.parametrize("rows", [OLD, NEW], ids=["same rows", "new rows"])
def test_a_database_table_is_claimed_and_carries_on(site, database, tmp_path, rows):
    connector = connector_to(site, database).holds(a=table(OLD))
    connector.deliver()
    downgrade_table(database)
    database.execute("CREATE UNIQUE INDEX by_id ON t (id)")
    if rows == NEW:
        connector.holds(a=table(NEW))
    assert connector.deliver().computed == (rows == NEW)
    assert (held(database), json.loads(receipt_in(database))["format"]) == (rows, 2)
    assert (plan_of(connector).reasons, plan_of(connector).record_only) == ((), False)
    with pytest.raises(TargetOwnedError):
        connector_to(Site(tmp_path / "second"), database).holds(a=table(NEW)).deliver()
    with pytest.raises(Exception, match=r"(?i)unique|duplicate"):
        database.execute("INSERT INTO t VALUES (1, 'again')")
    database.execute("DELETE FROM t")
    connector.deliver()
    assert held(database) == rows


@only("sqlite")
def test_an_unmarked_sqlite_table_with_other_rows_is_not_taken_for_ours(site, database):
    connector = connector_to(site, database).holds(a=table(OLD))
    connector.deliver()
    downgrade_table(database)
    database.execute("DROP TABLE t", "CREATE TABLE t (id INTEGER, name TEXT)", "INSERT INTO t VALUES (9, 'theirs')")
    with pytest.raises(FlowsError, match="did not create it"):
        connector.deliver()
    assert held(database) == [(9, "theirs")]


def test_a_table_receipt_of_a_newer_format_is_refused(site, database):
    connector = connector_to(site, database).holds(a=table(OLD))
    connector.deliver()
    database.execute("""UPDATE _nyc_flows_receipts SET receipt = '{"format": 99}'""")
    with pytest.raises(FlowsError, match="newer version"):
        connector.deliver()
