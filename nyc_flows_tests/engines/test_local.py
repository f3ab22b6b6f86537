import duckdb
import pytest

from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import LocalEngine


def test_a_connection_starts_empty_and_in_utc():
    for _ in range(2):
        with Duck().connect() as connection:
            connection.execute("CREATE TABLE kept (a INT); CREATE TEMP VIEW passing AS SELECT 1")
            connection.execute("ATTACH ':memory:' AS other")
            assert connection.sql("SELECT current_setting('TimeZone')").fetchall() == [("UTC",)]


@pytest.mark.parametrize("allowed", [[], ["a.csv"]])
def test_a_confined_connection_reaches_only_its_files(tmp_path, allowed):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("n\n1\n")
    with Duck().connect() as connection:
        assert connection.read_csv(str(tmp_path / "b.csv")).fetchall() == [(1,)]
    with Duck().connect(only=[str(tmp_path / name) for name in allowed]) as connection:
        assert all(connection.read_csv(str(tmp_path / name)).fetchall() for name in allowed)
        with pytest.raises(duckdb.PermissionException):
            connection.read_csv(str(tmp_path / "b.csv"))


def test_a_task_that_outgrows_its_share_gets_all_of_the_memory():
    def hungry(duck):
        with duck.connect() as connection:
            return connection.sql("SELECT len(list(range)) FROM range(4000000)").fetchall()[0][0], duck.memory_mb

    assert list(LocalEngine(100).run([hungry, lambda duck: duck.memory_mb])) == [(4000000, 100), 50]
