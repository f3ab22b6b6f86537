import duckdb
import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows_tests.support.deliveries import Connector

ODD = [None, "NULL", "null", "__HIVE_DEFAULT_PARTITION__", "a/b", "..", "50%", "%41", "a=b", " Île de France ", "a+b*?"]
LIKE_NUMBERS = ["007", "1.50", "1e3", "12", None]

both_ways = pytest.mark.parametrize("settings", ["partition_by: [day, v]", "folders: 'day=${day}/v=${v}'"])


def exported(site, settings, values):
    rows = ", ".join(f"({i}, date '2016-01-02', {'null' if v is None else f'$${v}$$'})" for i, v in enumerate(values))
    connector = Connector(site, "{type: folder, path: out, access: write}", f"prefix: x, format: parquet, {settings}")
    connector.holds(a=f"from (values {rows}) t(i, day, v)").deliver()
    return str(site.root / "out/x")


@both_ways
@pytest.mark.parametrize("values", [ODD, LIKE_NUMBERS], ids=["odd", "like numbers"])
def test_duckdb_and_spark_read_the_values_back(site, spark, settings, values):
    folder = exported(site, f"{settings}, manifest: true", values)
    expected = [(i, "2016-01-02", value) for i, value in enumerate(values)]
    by_duckdb = duckdb.sql(
        f"SELECT i, day::text, v FROM read_parquet('{folder}/**/*.parquet', hive_partitioning = true)"
    )
    assert sorted(by_duckdb.fetchall()) == expected
    assert sorted((row.i, str(row.day), row.v) for row in spark.read.parquet(folder).collect()) == expected


def test_partition_by_leaves_its_columns_to_the_folders(site):
    folder = exported(site, "partition_by: V", ["WA"])
    assert duckdb.sql(f"FROM read_parquet('{folder}/v=WA/*', hive_partitioning = false)").columns == ["i", "day"]


def test_empty_text_is_kept_in_the_files_or_refused(site):
    with pytest.raises(FlowsError, match="cannot hold the empty text in 'v'"):
        exported(site, "partition_by: v", [""])
    folder = exported(site, "folders: 'v=${v}'", ["", None])
    files = f"read_parquet('{folder}/v=__HIVE_DEFAULT_PARTITION__/*', hive_partitioning = false)"
    assert duckdb.sql(f"SELECT v FROM {files} ORDER BY i").fetchall() == [("",), (None,)]


@both_ways
def test_a_value_too_long_for_a_folder_is_refused(site, settings):
    with pytest.raises(FlowsError, match="more than 255 bytes"):
        exported(site, settings, ["x" * 300])
