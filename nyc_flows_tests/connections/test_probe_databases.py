import pytest
from pydantic import TypeAdapter
from ruamel.yaml import YAML

from nyc_flows.connections import probe
from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.connections import ConnectionSpec
from nyc_flows_tests.support.databases import only


def found(connection):
    return probe.test_connection(TypeAdapter(ConnectionSpec).validate_python(YAML(typ="safe").load(connection)))


def test_a_database_is_left_without_tables(database):
    if database.kind in ("duckdb", "sqlite"):
        assert "can be created" in found(database.connection())
        assert not database.file.exists()
    database.execute("CREATE TABLE t (a INTEGER)", "DROP TABLE t")
    assert found(database.connection("read")).endswith("can be read")
    assert found(database.connection()).endswith("can be read and written")
    tables = "sqlite_master" if database.kind == "sqlite" else "information_schema.tables WHERE table_name LIKE '%nyc%'"
    assert database.execute(f"SELECT * FROM {tables}") == []


@only("postgres")
def test_a_user_who_may_not_create_tables_is_told(database):
    user = f"reader_{database.url.rpartition('/')[2]}"
    database.execute(f"CREATE USER {user} PASSWORD 'pg-test-password'", "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    database.url = database.url.replace("flows:", f"{user}:")
    assert found(database.connection("read")).endswith("can be read")
    with pytest.raises(FlowsError, match="permission denied"):
        found(database.connection())


def test_a_missing_driver_and_a_wrong_url_are_explained():
    with pytest.raises(FlowsError, match="no driver for nosuch"):
        found("{type: database, url: 'nosuch://127.0.0.1/d'}")
    with pytest.raises(FlowsError, match="must look like"):
        found("{type: database, url: nonsense}")
