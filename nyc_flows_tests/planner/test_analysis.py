"""What an analysis says besides the strategy: the clock, the identity of the code, and lineage."""

import subprocess
import sys

import duckdb
import pytest

from nyc_flows.model.schema import Column
from nyc_flows.planner.analysis import analyse
from nyc_flows.sql.binder import open_binder
from nyc_flows.sql.catalog import function_catalog, nodes_with_macros
from nyc_flows.sql.expressions import calls_in
from nyc_flows.sql.lineage import column_origins
from nyc_flows.sql.operators import bottom_up
from nyc_flows.sql.query import Query


def analysed(events, sql):
    return analyse(events.query(sql), events.schemas)


@pytest.mark.parametrize(
    ("sql", "resolution", "decides_rows", "columns"),
    [
        ("SELECT v, now() AS at FROM @ev", "time", False, ("at",)),
        ("SELECT max(seen) AS at, 1 AS n FROM (SELECT localtimestamp AS seen FROM @ev)", "time", False, ("at",)),
        ("SELECT v, age(t) AS since FROM @ev", "date", False, ("since",)),
        ("SELECT list_filter([t], lambda x: x < today()) AS past FROM @ev", "date", False, ("past",)),
        ("SELECT v FROM @ev WHERE t < current_date", "date", True, ()),
        ("SELECT v, now() AS at FROM @ev WHERE t < current_date - 7", "time", True, ("at",)),
        ("SELECT v, year(current_timestamp) AS y, today() AS d FROM @ev", "time", False, ("y", "d")),
        ("SELECT current_time AS a, localtime AS b, v FROM @ev", "time", False, ("a", "b")),
        ("SELECT v FROM @ev WHERE t < system.main.today() - 1", "date", True, ("v",)),
        ("SELECT v FROM (SELECT v, ago(INTERVAL 1 DAY) AS since FROM @ev) WHERE since > 'epoch'", "time", True, ()),
        ("SELECT v FROM @ev, range(current_date - 1, current_date, INTERVAL 1 DAY)", "date", True, ()),
    ],
)
def test_use_of_the_clock(events, sql, resolution, decides_rows, columns):
    clock = analysed(events, sql).clock
    assert (clock.resolution, clock.decides_rows, clock.columns) == (resolution, decides_rows, columns)


def test_a_function_of_the_time_zone_reads_no_clock(events):
    analysis = analysed(events, "SELECT age(t, t), year(t::TIMESTAMPTZ), if(v > 9, error('x'), 1) FROM @ev")
    assert (analysis.clock, analysis.volatile_function, analysis.slicing.strategy) == (None, None, "map")


def test_a_column_named_like_the_clock_is_not_the_clock(events):
    named = "(SELECT day AS current_date FROM @days)"
    assert analysed(events, f"SELECT current_date + 1 AS x FROM {named}").clock is None
    assert analysed(events, f"SELECT current_date + 1 AS x FROM @ev UNION ALL FROM {named}").clock


def test_every_macro_of_duckdb_can_be_looked_into():
    with open_binder({}) as binder:
        for name in function_catalog().macros:
            call = {"class": "FUNCTION", "function_name": name}
            assert len(list(nodes_with_macros(call, binder))) > 1, name


def test_the_catalog_knows_every_volatile_function_of_duckdb():
    listed = duckdb.sql("SELECT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'").fetchall()
    assert {name for (name,) in listed} - function_catalog().volatile == {"error", "sleep_ms", "write_log"}
    assert function_catalog().clocks.items() >= {"today": "DATE", "now": "TIMESTAMP WITH TIME ZONE"}.items()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("SELECT (payload::JSON).eventType AS x FROM @ev", "SELECT (payload::JSON).eventtype AS x FROM @ev"),
        (
            "SELECT p.eventType AS x FROM (SELECT payload::JSON AS p FROM @ev)",
            "SELECT p.eventtype AS x FROM (SELECT payload::JSON AS p FROM @ev)",
        ),
        (
            "SELECT to_json(q) AS x FROM (SELECT v AS Amount FROM @ev) AS q",
            "SELECT to_json(q) AS x FROM (SELECT v AS amount FROM @ev) AS q",
        ),
        ("SELECT a.v FROM @ev AS a JOIN @ev AS b ON a.k < b.k", "SELECT b.v FROM @ev AS a JOIN @ev AS b ON a.k < b.k"),
        ("SELECT 1 AS x FROM @ev", "SELECT 1 AS x FROM @zones"),
        ("SELECT alias(a) AS x FROM (SELECT v AS a FROM @ev)", "SELECT alias(A) AS x FROM (SELECT v AS A FROM @ev)"),
        ("FROM range(3)", "FROM range(4)"),
    ],
)
def test_another_meaning_is_other_code(events, one, other):
    assert analysed(events, one).canonical != analysed(events, other).canonical


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("SELECT a.* FROM @ev a JOIN @zones b ON a.k = b.k", "select x.* from @ev x inner join @zones y on (x.K=y.K)"),
        ("SELECT k, SUM(e.v)::INT AS n FROM @ev e GROUP BY k", "select k, sum(v)::int n from @ev group by K -- why"),
        ("FROM @ev a WHERE a.t > now() - INTERVAL 1 DAY", "FROM @ev b WHERE t > now() - INTERVAL 1 DAY"),
        ("SELECT ago(INTERVAL 1 DAY) AS since", "SELECT ago(INTERVAL 1 DAY) AS since"),
        ("FROM range(now(), now(), INTERVAL 1 DAY)", "FROM range(now(), now(), INTERVAL 1 DAY)"),
    ],
)
def test_the_same_meaning_is_the_same_code(events, one, other):
    assert analysed(events, one).canonical == analysed(events, other).canonical


def test_only_the_columns_that_are_read_are_part_of_the_code(events):
    query = events.query("WITH everything AS (FROM @zones) SELECT name FROM everything")
    narrow = analyse(query, {"zones": (Column("name", "VARCHAR"),)})
    assert narrow.canonical == analyse(query, {"zones": events.schemas["zones"]}).canonical


@pytest.mark.parametrize(
    ("sql", "origins"),
    [
        ("SELECT e.v FROM @days, @ev AS e JOIN @zones USING (k)", "ev.v"),
        ("SELECT k FROM @ev FULL JOIN @zones USING (k) WHERE v > 1", "ev.k zones.k"),
        ("SELECT x FROM @ev, unnest(l) AS u(x)", "ev.l"),
        ("SELECT (SELECT max(name) FROM @zones) || s FROM @ev", "zones.name ev.s"),
        ("SELECT v FROM @ev UNION SELECT k FROM @days EXCEPT SELECT k FROM @zones", "ev.v days.k"),
        ("WITH c AS (SELECT COLUMNS('^v$') FROM @ev) SELECT sum(v) FROM c", "ev.v"),
        ("SELECT count(*) FROM @ev", ""),
    ],
)
def test_lineage(events, sql, origins):
    assert " ".join(map(".".join, column_origins(events.query(sql), events.schemas, 0))) == origins


def test_ctes_that_refer_to_each_other_often_are_examined_once(events):
    # Written out as a tree, this query would scan its input 2 ** 40 times.
    ctes = [f"c{n + 1} AS (SELECT a.t FROM c{n} AS a JOIN c{n} AS b ON a.t = b.t)" for n in range(40)]
    query = Query(f"WITH c0 AS (FROM __in_ev), {', '.join(ctes)} FROM c40", (Column("t", "TIMESTAMP"),))
    assert analyse(query, events.schemas).slicing.strategy == "by_month"


def test_chained_aliases_are_examined_once(events):
    chain = ", ".join(f"a{n} + a{n} AS a{n + 1}" for n in range(9))
    query = events.query(f"SELECT v AS a0, {chain} FROM @ev")
    with open_binder(events.schemas) as binder:
        operators = bottom_up(binder.plan(query.sql))
    assert len(list(calls_in(column for operator in operators for column in operator.columns))) == 9
    assert analyse(query, events.schemas).slicing.strategy == "map"


def test_a_sum_of_many_terms_is_followed(events):
    assert analysed(events, f"SELECT {' + '.join(['v'] * 280)} AS total FROM @ev").slicing.strategy == "map"


def test_a_chain_of_aliases_too_long_for_a_plan_is_never_bound(events):
    chain = ", ".join(f"a{n} + a{n} AS a{n + 1}" for n in range(40))
    analysis = analyse(Query(f"SELECT v AS a0, {chain} FROM __in_ev", ()), events.schemas)
    assert analysis.slicing.forced_by == "aliases or lambdas that are nested too deeply for the planner"


def test_lambdas_nested_too_deeply_for_a_plan_are_never_bound(events):
    nested = "list_transform([v], lambda x: " * 30 + "x" + ")[1]" * 30
    assert "lambdas" in analyse(Query(f"SELECT {nested} FROM __in_ev", ()), events.schemas).slicing.forced_by


def test_planning_duckdb_sql_does_not_import_sqlglot():
    script = """
import sys
from nyc_flows.model.schema import Column
from nyc_flows.planner.analysis import analyse
from nyc_flows.sql.query import Query
schema = (Column("v", "BIGINT"),)
analysis = analyse(Query("SELECT max(v) AS v FROM __in_a", schema), {"a": schema})
print(analysis.slicing.strategy, "sqlglot" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["combine", "False"]
