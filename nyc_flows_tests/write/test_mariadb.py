from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal

import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows_tests.support import mariadb
from nyc_flows_tests.support.databases import only
from nyc_flows_tests.support.deliveries import MERGE, NEW, OLD, both_syncs, connector_to, held, table
from nyc_flows_tests.support.servers import wait_for

pytestmark = only("mariadb")


def tables(database):
    return [name for (name,) in database.execute("SHOW TABLES")]


@both_syncs
def test_values_are_exact_and_a_table_of_every_type_is_not_created_again(site, database, sync):
    values = {
        "12345678901234567890123456.123456789012": Decimal("12345678901234567890123456.123456789012"),
        "0.1::double + 0.2::double": 0.1 + 0.2,
        "5e-324::double": 5e-324,
        "16777215::float": 16777215,
        "9223372036854775807": 2**63 - 1,
        "1::tinyint": 1,
        "true": 1,
        "'😀 \\ '' %s\n '": "😀 \\ ' %s\n ",
        "repeat('x', 70000)": "x" * 70000,
        r"'\x00\xFF'::blob": b"\x00\xff",
        "date '0001-01-01'": date(1, 1, 1),
        "timestamp '2016-03-13 02:30:00.123456'": datetime(2016, 3, 13, 2, 30, 0, 123456),
        "timestamptz '2016-01-01 00:00:00.5+00'": datetime(2016, 1, 1, 0, 0, 0, 500000),
        "{'a': [1.5::double, 'nan'::double]}": '{"a":[1.5,null]}',
    }
    connector = connector_to(site, database, sync)
    columns = ", ".join(f"{value} c{number}" for number, value in enumerate(values))
    connector.holds(a=f"select 0 id, {columns}").deliver()
    identify = "SELECT table_id FROM information_schema.innodb_sys_tables WHERE name = concat(database(), '/t')"
    before = database.execute(identify)
    connector.holds(a=f"select 1 id, {columns}").deliver()
    assert held(database) == [(1, *values.values())]
    assert len(before) == 1
    assert database.execute(identify) == before


def test_a_merge_sees_changes_that_the_collation_ignores(site, database):
    connector = connector_to(site, database, MERGE)
    for name in ("a", "A", "A ", "Ä"):
        connector.holds(a=table([("k", name)])).deliver()
        assert held(database) == [("k", name)]


@pytest.mark.parametrize("value", ["'nan'::double", "'inf'::float", "'infinity'::date", "timestamp '10000-01-01'"])
def test_a_value_that_it_cannot_hold_is_refused_and_leaves_things_as_they_were(site, database, value):
    connector = connector_to(site, database)
    with pytest.raises(FlowsError, match='MariaDB cannot hold a value of "a" exactly'):
        connector.holds(a=f"select {value} a").deliver()
    assert tables(database) == ["_nyc_flows_receipts"]
    connector.holds(a=table(OLD)).deliver()
    with pytest.raises(FlowsError, match="cannot hold"):
        connector.holds(a=f"select {value} a").deliver()
    assert (held(database), sorted(tables(database))) == (OLD, ["_nyc_flows_receipts", "t"])


def test_a_text_column_that_was_made_a_key_stays_one_and_cuts_no_value(site, database):
    connector = connector_to(site, database)
    connector.holds(a=table([(1, "abc")])).deliver()
    database.execute("ALTER TABLE t MODIFY name VARCHAR(3) PRIMARY KEY")
    for name in ("abcd", "abc "):
        with pytest.raises(FlowsError, match=r"is varchar\(3\), and a value has 4 characters"):
            connector.holds(a=table([(1, name)])).deliver()
    with pytest.raises(FlowsError, match="Incorrect string value"):
        connector.holds(a=table([(1, "😀")])).deliver()
    connector.holds(a=table([(2, "abc")])).deliver()
    assert held(database) == [(2, "abc")]
    assert database.execute("SHOW COLUMNS FROM t")[1][:4] == ("name", "varchar(3)", "NO", "PRI")


def test_a_change_that_could_not_be_undone_is_refused(site, database):
    connector = connector_to(site, database)
    connector.holds(a="select 1.5::double n, 'x' s").deliver()
    database.execute("CREATE TRIGGER nothing AFTER DELETE ON t FOR EACH ROW SET @a = 1")
    for query in ("select 2 n, 'x' s", "select 1.5::double n, 2 s"):
        with pytest.raises(FlowsError, match="cannot hold its present values"):
            connector.holds(a=query).deliver()
    assert held(database) == [(1.5, "x")]


def test_a_table_without_transactions_is_refused(site, database):
    connector = connector_to(site, database).holds(a=table(OLD))
    connector.deliver()
    database.execute("ALTER TABLE t ENGINE = MyISAM")
    with pytest.raises(FlowsError, match="MyISAM, which cannot undo"):
        connector.holds(a=table(NEW)).deliver()
    assert held(database) == OLD


def test_a_slow_run_commits_before_a_newer_one(site, database):
    connector = connector_to(site, database).holds(a=table(OLD))
    old, calls, newer = connector.manifest, [], []
    waiting = "SELECT 1 FROM information_schema.processlist WHERE state = 'User lock'"

    def slow_latest():
        calls.append(True)
        if len(calls) == 2:  # under the lock
            newer.append(pool.submit(connector.holds(a=table(NEW)).deliver))
            wait_for(lambda: database.execute(waiting), "the newer run to wait")
        return old

    with ThreadPoolExecutor(1) as pool:
        connector.deliver(slow_latest)
    assert newer[0].result().changed
    assert (held(database), connector.reasons()) == (NEW, ())


@pytest.mark.parametrize("grant", ["SELECT", "none"])
def test_a_cascade_into_another_schema_is_refused_to_a_user_with_few_rights(site, database, grant):
    schema = database.url.rpartition("/")[2]
    database.execute(f"CREATE USER {schema} IDENTIFIED BY '{mariadb.PASSWORD}'", f"GRANT ALL ON {schema}.* TO {schema}")
    connector = connector_to(site, database)
    site.write("project.yaml", (site.root / "project.yaml").read_text().replace("flows:", f"{schema}:"))
    connector.configure("table: t")
    connector.holds(a=table(OLD)).deliver()
    child = f"{schema}_other.child"
    database.execute(
        "CREATE UNIQUE INDEX t_id ON t (id)",
        f"CREATE SCHEMA {schema}_other",
        f"CREATE TABLE {child} (t_id INTEGER, FOREIGN KEY (t_id) REFERENCES {schema}.t (id) ON DELETE CASCADE)",
        f"INSERT INTO {child} VALUES (4)",
    )
    if grant != "none":
        database.execute(f"GRANT {grant} ON {child} TO {schema}")
    with pytest.raises(FlowsError, match=r"child \(t_id\) refers to them|a table that this database user cannot see"):
        connector.holds(a=table(NEW)).deliver()
    assert database.execute(f"SELECT * FROM {child}") == [(4,)]


@pytest.mark.parametrize("mode", ["ANSI", "NO_BACKSLASH_ESCAPES,EMPTY_STRING_IS_NULL"])
def test_the_servers_mode_changes_nothing(site, database, mode):
    connector = connector_to(site, database)
    connector.configure("table: 'odd name'")
    database.execute(f"SET GLOBAL sql_mode = '{mode}'")
    try:
        connector.holds(a="select 1 id, '' as \"a b\"").deliver()
        connector.holds(a="select 1 id, '\\' c, '' as \"a b\"").deliver()
        connector.holds(a="select 2 id, '\\' c, '' as \"a b\"").deliver()
        assert connector.reasons() == ()
    finally:
        database.execute("SET GLOBAL sql_mode = ''")
    assert database.execute('SELECT * FROM "odd name"') == [(2, "\\", "")]


def test_a_table_as_the_first_release_made_it_gets_its_microseconds(site, database):
    database.execute("CREATE TABLE t (id INTEGER, at DATETIME, name TEXT) COMMENT 'Written by nyc_flows.'")
    database.execute("CREATE INDEX by_name ON t (name(5))", "INSERT INTO t VALUES (1, '2016-01-02', 'a')")
    connector_to(site, database).holds(a="select 1 id, timestamp '2016-01-02 00:00:00.5' \"at\", 'a' as name").deliver()
    assert held(database) == [(1, datetime(2016, 1, 2, 0, 0, 0, 500000), "a")]
    assert [index[2] for index in database.execute("SHOW INDEX FROM t")] == ["by_name"]
