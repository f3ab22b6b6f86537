"""A delivered table to which other people have added indexes, constraints, triggers and foreign keys."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows_tests.support import postgres
from nyc_flows_tests.support.databases import only
from nyc_flows_tests.support.deliveries import MERGE, NEW, OLD, both_syncs, connector_to, held, table
from nyc_flows_tests.support.servers import wait_for

with_actions = only("postgres", "sqlite", "mariadb")


def delivered(site, database, sync=""):
    connector = connector_to(site, database, sync).holds(a=table(OLD))
    connector.deliver()
    return connector


def refer_to_t(database, action, *ids):
    database.execute(
        "CREATE UNIQUE INDEX t_id ON t (id)",
        f"CREATE TABLE child (t_id INTEGER DEFAULT 1, FOREIGN KEY (t_id) REFERENCES t (id) {action})",
        *(f"INSERT INTO child VALUES ({id_})" for id_ in ids),
    )


def children(database):
    return [id_ for (id_,) in database.execute("SELECT * FROM child ORDER BY 1")]


def log_deletions(database):
    body = "INSERT INTO deleted VALUES (old.id);"
    database.execute("CREATE TABLE deleted (id INTEGER)")
    if database.kind == "postgres":
        database.execute(
            f"CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body} RETURN old; END $$",
            "CREATE TRIGGER note AFTER DELETE ON t FOR EACH ROW EXECUTE FUNCTION note()",
        )
    else:
        database.execute(f"CREATE TRIGGER note AFTER DELETE ON t FOR EACH ROW BEGIN {body} END")


@with_actions
@both_syncs
def test_rows_that_refer_to_rows_which_stay_are_left_alone(site, database, sync):
    connector = delivered(site, database, sync)
    refer_to_t(database, "ON DELETE CASCADE", 1, 2, 3)
    connector.holds(a=table(NEW)).deliver()
    assert (held(database), children(database)) == (NEW, [1, 2, 3])
    connector.deliver(full=True)
    connector.holds(a=f"select id, 7 extra, name {table(NEW)}").deliver()
    assert (held(database, "id, name"), children(database)) == (NEW, [1, 2, 3])


@with_actions
@both_syncs
@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
def test_a_deletion_that_would_reach_another_table_is_refused(site, database, sync, action):
    connector = delivered(site, database, sync)
    refer_to_t(database, f"ON DELETE {action}", 1, 4)
    with pytest.raises(FlowsError, match=rf"child \(t_id\) refers to them, and ON DELETE {action} would change"):
        connector.holds(a=table(NEW)).deliver()
    assert (held(database), children(database)) == (OLD, [1, 4])
    database.execute("DELETE FROM child WHERE t_id = 4")
    connector.deliver()
    assert (held(database), children(database)) == (NEW, [1])


@only("postgres", "sqlite")
def test_set_default_is_refused_too(site, database):
    connector = delivered(site, database)
    refer_to_t(database, "ON DELETE SET DEFAULT", 4)
    with pytest.raises(FlowsError, match="ON DELETE SET DEFAULT would change"):
        connector.holds(a=table(NEW)).deliver()
    assert children(database) == [4]


def test_a_foreign_key_without_an_action_stops_only_the_deletion_of_its_rows(site, database):
    database.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT)")
    connector = delivered(site, database, "replace_existing: true")
    database.execute("CREATE TABLE child (t_id INTEGER, FOREIGN KEY (t_id) REFERENCES t (id))")
    database.execute("INSERT INTO child VALUES (2)")
    connector.holds(a=table(NEW)).deliver()
    connector.holds(a=f"select *, 7 extra {table(NEW)}").deliver()
    with pytest.raises(FlowsError, match=r"foreign key"):
        connector.holds(a=f"select *, 7 extra {table(NEW[2:])}").deliver()
    with pytest.raises(FlowsError, match=r"lose its column 'id', which a foreign key of \S*child refers to"):
        connector.holds(a=f"select name {table(NEW)}").deliver()
    assert held(database) == [(*row, 7) for row in NEW]


@with_actions
def test_an_update_that_would_cascade_is_refused(site, database):
    connector = connector_to(site, database, "sync: merge, keys: [name]")
    connector.holds(a=table([(1, "a"), (2, "b")])).deliver()
    refer_to_t(database, "ON UPDATE CASCADE", 1)
    connector.holds(a=table([(1, "a"), (3, "b")])).deliver()
    with pytest.raises(FlowsError, match="ON UPDATE CASCADE would change"):
        connector.holds(a=table([(9, "a"), (3, "b")])).deliver()
    assert (held(database), children(database)) == ([(1, "a"), (3, "b")], [1])


@with_actions
def test_rows_of_the_table_itself_may_get_new_parents(site, database):
    parent = "FOREIGN KEY (name) REFERENCES t (id) ON DELETE CASCADE"
    database.execute(f"CREATE TABLE t (id INTEGER PRIMARY KEY, name INTEGER, {parent})")
    connector = connector_to(site, database, "replace_existing: true")
    for rows in ([(1, None), (2, 1), (3, 1)], [(2, 4), (4, None)]):
        connector.holds(a=table(rows)).deliver()
        assert held(database) == rows
    with pytest.raises(FlowsError, match="refers to them"):
        connector.holds(a=table([(2, 4)])).deliver()


@only("postgres")
def test_a_reference_that_is_added_during_the_delivery_is_seen(site, database):
    connector = delivered(site, database)
    refer_to_t(database, "ON DELETE CASCADE")
    with postgres.connect(database.url) as other, ThreadPoolExecutor(1) as pool:
        with other.transaction():
            other.execute("INSERT INTO child VALUES (4)")
            delivery = pool.submit(connector.holds(a=table(NEW)).deliver)
            wait_for(lambda: database.execute("SELECT 1 FROM pg_locks WHERE NOT granted"), "the delivery to wait")
        with pytest.raises(FlowsError, match="refers to them"):
            delivery.result()
    assert children(database) == [4]


@only("postgres")
def test_rows_that_a_security_policy_hides_are_not_deleted(site, database):
    user = f"writer_{database.url.rpartition('/')[2]}"
    database.execute(f"CREATE USER {user} PASSWORD '{postgres.PASSWORD}'", f"GRANT ALL ON SCHEMA public TO {user}")
    connector = connector_to(site, database)
    site.write("project.yaml", (site.root / "project.yaml").read_text().replace("flows:", f"{user}:"))
    connector.configure("table: t")
    connector.holds(a=table(OLD)).deliver()
    refer_to_t(database, "ON DELETE CASCADE", 4)
    database.execute(f"GRANT SELECT ON child TO {user}", "ALTER TABLE child ENABLE ROW LEVEL SECURITY")
    with pytest.raises(FlowsError, match="row-level security"):
        connector.holds(a=table(NEW)).deliver()
    assert children(database) == [4]


@with_actions
@pytest.mark.parametrize(("sync", "gone"), [("", [2, 3, 4]), (MERGE, [4])], ids=["overwrite", "merge"])
def test_only_rows_that_are_gone_are_deleted(site, database, sync, gone):
    connector = delivered(site, database, sync)
    log_deletions(database)
    connector.holds(a=table(NEW)).deliver()
    assert database.execute("SELECT * FROM deleted ORDER BY 1") == [(id_,) for id_ in gone]


@with_actions
def test_rows_may_swap_a_unique_value(site, database):
    database.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, name INTEGER UNIQUE)")
    connector = connector_to(site, database, "replace_existing: true")
    for rows in ([(1, 10), (2, 20)], [(1, 20), (2, 10), (3, 30)]):
        connector.holds(a=table(rows)).deliver()
        assert held(database) == rows


@both_syncs
def test_other_columns_keep_their_indexes_and_constraints(site, database, sync):
    database.execute(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, gone INTEGER, kind INTEGER NOT NULL, n INTEGER CHECK (n > 0))",
        "CREATE UNIQUE INDEX by_n ON t (n)",
        "CREATE INDEX by_gone ON t (gone)",
    )
    connector = connector_to(site, database, f"{sync}, replace_existing: true")
    connector.holds(a="select 1 id, 2 gone, 3 kind, 4 n").deliver()
    connector.holds(a="select 1 id, 5 extra, 'k' kind, 4 as \"N\"").deliver()
    connector.holds(a="select 1 id, 5 extra, date '2016-01-02' kind, 4 n").deliver()
    assert [tuple(map(str, row)) for row in held(database, "id, extra, kind, n")] == [("1", "5", "2016-01-02", "4")]
    assert connector.reasons() == ()
    day = "'2016-01-03'"
    for values in (f"1, {day}, 6", f"2, {day}, 4", f"2, {day}, 0", "2, NULL, 6"):
        with pytest.raises(Exception, match=r"(?i)constraint|duplicate|cannot be null"):
            database.execute(f"INSERT INTO t (id, kind, n) VALUES ({values})")
    assert len(held(database)[0]) == 4


@only("postgres")
def test_a_new_column_in_the_middle_leaves_later_columns_their_grants_and_views(site, database):
    connector = delivered(site, database)
    database.execute("GRANT SELECT (name) ON t TO PUBLIC", "CREATE VIEW v AS SELECT name FROM t")
    connector.holds(a=f"select id, 7 extra, name {table(NEW)}").deliver()
    assert database.execute("SELECT has_column_privilege('public', 't', 'name', 'select')") == [(True,)]
    assert held(database) == [(*row, 7) for row in NEW]
    assert connector.reasons() == ()


@only("duckdb", "sqlite", "mariadb")
def test_columns_keep_the_order_of_ours_where_that_costs_nothing(site, database):
    connector = connector_to(site, database)
    for query, row in [("1 a, 2 b", (1, 2)), ("1 a, 3 c, 2 b", (1, 3, 2)), ("2 b, 1 a, 3 c", (2, 1, 3))]:
        connector.holds(a=f"select {query}").deliver()
        assert held(database) == [row]


@only("duckdb")
def test_duckdb_keeps_comments_and_triggers_in_any_schema(site, database):
    connector = connector_to(site, database)
    connector.configure("table: s.t")
    connector.holds(a="select 1 id, {'a b': [1], 'not': 2} nested").deliver()
    database.execute(
        "COMMENT ON COLUMN s.t.id IS 'The key'",
        "CREATE INDEX by_id ON s.t (id)",
        "CREATE TABLE s.log (a INTEGER)",
        "CREATE TRIGGER note AFTER INSERT ON s.t FOR EACH STATEMENT INSERT INTO s.log VALUES (1)",
    )
    connector.holds(a="select 2 extra, 1 id, {'a b': [1], 'not': 2} nested").deliver()
    connector.holds(a="select 3 extra, 1 id, {'a b': [1], 'not': 2} nested").deliver()
    assert database.execute("FROM s.t") == [(3, 1, {"a b": [1], "not": 2})]
    assert database.execute("SELECT comment FROM duckdb_columns() WHERE column_name = 'id'") == [("The key",)]
    assert database.execute("SELECT index_name FROM duckdb_indexes()") == [("by_id",)]
    assert database.execute("SELECT count(*) FROM s.log") == [(2,)]


@with_actions
@pytest.mark.parametrize("referred_to", [False, True], ids=["alone", "referred to"])
def test_a_write_that_fails_while_columns_change_leaves_the_old_table(site, database, referred_to):
    database.execute("CREATE TABLE t (id INTEGER CHECK (id < 9), name TEXT, n INTEGER NOT NULL)")
    connector = connector_to(site, database, "replace_existing: true")
    connector.holds(a="select 1 id, 'a' as name, 2 n").deliver()
    old = connector.manifest
    if referred_to:
        refer_to_t(database, "ON DELETE CASCADE", 1)
    query = "select unnest({})::int id, 5 extra, 2.5::double n"
    with pytest.raises(FlowsError, match=r"(?i)constraint"):
        connector.holds(a=query.format([1, 9])).deliver()
    connector.manifest = old
    assert (held(database), connector.reasons()) == ([(1, "a", 2)], ())
    connector.holds(a="select 1 id, 5 extra").deliver()
    assert (held(database), connector.reasons()) == ([(1, 5)], ())


@only("duckdb", "postgres")
def test_a_merge_sees_the_sign_of_zero_and_takes_nan_for_equal_to_itself(site, database):
    connector = connector_to(site, database, MERGE)
    for value in ("0.0", "-0.0", "nan", "nan"):
        connector.holds(a=f"select 1 id, '{value}'::double n, ['{value}'::double] l").deliver()
        assert repr(held(database)) == f"[(1, {value}, [{value}])]"


@both_syncs
def test_any_series_of_changes_ends_with_exactly_our_rows(site, database, sync):
    """The values are those that a database's own equality, or a careless digest, would confuse."""
    generator = random.Random(7)
    texts = [None, "", "a", "A", "a ", "NULL", "null", "a,b", "1:a", "é", "e", '"', "a, NULL"]
    connector = connector_to(site, database, sync.replace("ID", "id, k"))
    rows = []
    for _ in range(8):
        rows = [row for row in rows if generator.random() < 0.7]
        for _ in range(10):
            key = (generator.randrange(2), generator.choice(texts[1:5]))
            rows += [(*key, generator.choice(texts), generator.choice(texts))] * generator.randint(1, 2)
        if sync == MERGE:
            rows = list({row[:2]: row for row in rows}.values())
        values = str(rows)[1:-1].replace("None", "null")
        connector.holds(a=f"select id, k, a::text a, b::text b from (values {values}) v(id, k, a, b)").deliver()
        assert Counter(held(database)) == Counter(rows)
