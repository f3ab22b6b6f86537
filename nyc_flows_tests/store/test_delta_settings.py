"""A commit honours what another tool set on a table, or is refused before it changes anything."""

import json
import shutil
import struct

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.table import TableFeatures

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


@pytest.fixture
def folder(site):
    """The folder of the table f.t, which holds 1 and 2. Its query has since been changed to give -1."""
    site.flow("", t="SELECT unnest([1, 2]) AS n")
    site.build()
    site.flow("", t="SELECT -1 AS n")
    return site.root / "store/f/t"


def rows(folder):
    return DeltaTable(folder).to_pyarrow_table(engine="datafusion").to_pylist()


def set_property(name, value):
    return lambda folder: DeltaTable(folder).alter.set_table_properties({name: value})


def recreate(data, **options):
    def change(folder):
        shutil.rmtree(folder)
        write_deltalake(folder, data, **options)

    return change


def commit_file(folder, version):
    return folder / f"_delta_log/{version:020}.json"


def actions(folder, version):
    lines = commit_file(folder, version).read_text().splitlines()
    return {kind: action for line in lines for kind, action in json.loads(line).items()}


def write_commit(folder, version, **by_kind):
    commit_file(folder, version).write_text("\n".join(json.dumps({kind: action}) for kind, action in by_kind.items()))


def with_field(field):
    return pa.table([pa.array([], field.type)], pa.schema([field]))


UNSUPPORTED = {
    "column mapping": set_property("delta.columnMapping.mode", "name"),
    "the property delta.appendOnly": set_property("delta.appendOnly", "true"),
    "the constraint positive": lambda folder: DeltaTable(folder).alter.add_constraint({"positive": "n > 0"}),
    "the table feature rowTracking": lambda folder: DeltaTable(folder).alter.add_feature(TableFeatures.RowTracking),
    "partitioning by p": recreate(pa.table({"n": [1], "p": ["a"]}), partition_by=["p"]),
    "NOT NULL on the column n": recreate(with_field(pa.field("n", pa.int32(), nullable=False))),
    "NOT NULL on the column s.n": recreate(with_field(pa.field("s", pa.struct([pa.field("n", pa.int32(), False)])))),
    "a generation expression on the column n": lambda folder: (
        shutil.rmtree(folder),
        DeltaTable.create(folder, pa.schema([pa.field("n", pa.int32(), metadata={"delta.generationExpression": "1"})])),
    ),
}


@pytest.mark.parametrize("setting", UNSUPPORTED)
def test_a_setting_that_we_cannot_honour_stops_the_commit(site, folder, setting):
    UNSUPPORTED[setting](folder)
    before = DeltaTable(folder).version(), rows(folder)
    error = str(site.run()["f.t"].error)
    assert f"cannot honour: {setting}" in error and f"move {folder} away" in error
    assert (DeltaTable(folder).version(), rows(folder)) == before

    shutil.move(folder, site.root / "moved")
    site.build()
    assert rows(folder) == [{"n": -1}]


def test_a_run_goes_on_once_the_setting_is_removed(site, folder):
    DeltaTable(folder).alter.add_constraint({"positive": "n > 0"})
    assert site.run()["f.t"].error
    DeltaTable(folder).alter.drop_constraint("positive")
    site.build()
    assert rows(folder) == [{"n": -1}]


def test_a_setting_that_the_first_release_committed_over_is_found(site, folder):
    set_property("delta.appendOnly", "true")(folder)
    write_commit(folder, 2, commitInfo={"nycFlowsManifest": actions(folder, 0)["commitInfo"]["nycFlowsManifest"]})
    assert "delta.appendOnly" in str(site.run()["f.t"].error)


def test_a_log_that_deltalake_cannot_read_is_left_alone(site, folder):
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["new"], "writerFeatures": ["new"]}
    write_commit(folder, 1, protocol=protocol)
    assert f"move {folder} away" in str(site.run()["f.t"].error)
    assert not commit_file(folder, 2).exists()


def test_properties_and_comments_outlast_a_change_of_schema(site, folder):
    alter = DeltaTable(folder).alter
    alter.set_table_properties({"delta.appendOnly": "false", "delta.logRetentionDuration": "interval 9 days"})
    alter.set_table_name("rides")
    alter.set_table_description("All rides")
    alter.set_column_metadata("n", {"comment": "A number"})
    site.flow("", t="SELECT 1 AS n, 2 AS m")
    site.build()
    table = DeltaTable(folder)
    assert (table.metadata().name, table.metadata().description) == ("rides", "All rides")
    assert table.metadata().configuration["delta.logRetentionDuration"] == "interval 9 days"
    assert [field.metadata for field in table.schema().fields] == [{"comment": "A number"}, {}]


def test_a_table_of_an_older_protocol_is_upgraded_for_timestamps(site, folder):
    recreate(pa.table({"n": [1]}))(folder)
    site.flow("", t="SELECT TIMESTAMP '2016-01-02' AS moment")
    site.build()
    assert [str(row["moment"]) for row in rows(folder)] == ["2016-01-02 00:00:00"]
    assert set(DeltaTable(folder).protocol().writer_features) == {"appendOnly", "invariants", "timestampNtz"}


def test_the_change_data_feed_shows_our_commits(site, folder):
    set_property("delta.enableChangeDataFeed", "true")(folder)
    site.build()
    changes = pa.table(DeltaTable(folder).load_cdf(starting_version=2).read_all()).to_pylist()
    assert sorted((row["n"], row["_change_type"]) for row in changes) == [(-1, "insert"), (1, "delete"), (2, "delete")]


def delete_first_row_with_a_vector(folder):
    """As Spark's DELETE does. The deltalake library reads deletion vectors and writes none."""
    set_property("delta.enableDeletionVectors", "true")(folder)
    # Delta's magic number and one 32-bit Roaring bitmap, whose only container holds the row number 0.
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIH", 12346, 1, 0, 0, 16, 0)
    words = struct.unpack(">9I", bitmap + b"\0\0")
    text = "".join(Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1))
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(bitmap), "cardinality": 1}
    add = actions(folder, 0)["add"]
    write_commit(folder, 2, remove={"path": add["path"], "dataChange": True}, add={**add, "deletionVector": vector})


def test_a_file_with_a_deletion_vector_is_really_removed(site, folder):
    delete_first_row_with_a_vector(folder)
    assert rows(folder) == [{"n": 2}]
    site.build()
    assert rows(folder) == [{"n": -1}]
