"""Queries that are easy to read differently from DuckDB. Each must get its strategy, and its slices the right rows."""

import pytest

JSON = "(SELECT payload::JSON AS p FROM @ev)"
SPINE = "WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n < 2)"
TOTALS = "(SELECT k, sum(v) AS total FROM @ev GROUP BY k)"

MAP = [
    "SELECT b FROM @ev AS e(a, b)",
    "SELECT e::VARCHAR FROM @ev AS e",
    "SELECT hash(*COLUMNS(*)) FROM @zones",
    "SELECT v FROM (SELECT v, generate_subscripts(l, 1) FROM @ev)",
    "SELECT list_transform([1], lambda x: x + x.k) FROM @ev AS x",
    "SELECT list_transform(l, lambda x, i: list_filter(l, lambda y: y > x + k + i)) FROM @ev",
    "SELECT 'nan'::DOUBLE + v, '\\xFF'::BLOB, 12345678901234567890123 FROM @ev",
    "SELECT v AS rowid FROM @ev WHERE rowid > 1",
    "SELECT v, x, i FROM @ev, unnest(l) WITH ORDINALITY AS u(x, i)",
    "SELECT v, x, i FROM @ev, unnest([5, 6]) WITH ORDINALITY AS u(x, i)",
    "SELECT v, key FROM @ev, json_each(payload)",
    "SELECT v, x FROM @ev, (VALUES (k), (v + 1)) AS q(x)",
    "SELECT v, (SELECT count(*) FROM @zones AS z WHERE z.k = e.k) FROM @ev AS e",
    "SELECT v FROM @ev AS e WHERE v > ALL (SELECT k FROM @zones AS z WHERE z.k < e.k)",
    "SELECT v FROM @ev WHERE EXISTS (FROM @zones AS z WHERE list_contains(l, z.k))",
    "SELECT v, t::DATE IN (SELECT day FROM @days) FROM @ev",
    "SELECT v, day FROM @ev LEFT JOIN @days AS d ON d.k = v WHERE day IS NOT DISTINCT FROM t::DATE",
    "SELECT v, day FROM @ev JOIN @days ON day = t::TIMESTAMP(0)",
    "UNPIVOT (SELECT t, k, v FROM @ev) ON k, v",
    f"{SPINE} SELECT v, n FROM @ev JOIN r ON k = n",
]
BY_KEY = [
    "SELECT k, sum(v) FROM @ev GROUP BY k HAVING k IN (SELECT k FROM @zones)",
]
BY_MONTH = [
    "SELECT date_trunc('year', t) AS t, median(v) FROM @ev GROUP BY 1",
    "SELECT v, day, name FROM @ev AS e, @zones AS z, @days WHERE day = t::DATE AND z.k = e.k",
    "SELECT v, day FROM @ev AS e, @days WHERE day = t AND EXISTS (FROM @zones AS z WHERE z.k = e.k)",
    "SELECT t, day, count(DISTINCT v) FROM @ev FULL JOIN @days ON day = t::DATE GROUP BY ALL",
    "SELECT ifnull(day, t), count(DISTINCT v) FROM @ev LEFT JOIN @days ON day = date(t) GROUP BY 1",
    "SELECT date_trunc('year', t) AS t, median(v) FROM @ev GROUP BY t",
    "SELECT t FROM @ev UNION BY NAME SELECT k, day AS t FROM @days",
    "PIVOT (SELECT t::DATE AS d, s, v FROM @ev) ON s IN ('a', 'b') USING sum(v)",
]
COMBINE = [
    f"SELECT p.eventType::VARCHAR AS a, p.eventtype::VARCHAR AS b, count(*) FROM {JSON} GROUP BY 1, 2",
    f"SELECT sum(p.amountUsd::INT), sum(p.amountusd::INT) FROM {JSON}",
    "SELECT st.Aa, to_json(st), sum(v) FROM @ev GROUP BY st",
    "SELECT {'Total': sum(v)}::JSON, struct_pack(k) FROM @ev GROUP BY k",
    "SELECT to_json(q) FROM (SELECT k, sum(v), max(e.v) + 1 FROM @ev AS e GROUP BY k) AS q",
    "SELECT k % 2 AS k, sum(v) FROM @ev GROUP BY k",
    "SELECT k + 1 AS j, sum(v) AS one, one * 2 AS two FROM @ev WHERE j > 1 GROUP BY j HAVING two > 3",
    "SELECT k AS v, sum(v) AS k FROM @ev GROUP BY 1 ORDER BY k, v LIMIT 2",
    "SELECT k AS j, sum(v) AS k FROM @ev AS e GROUP BY 1 ORDER BY e.k LIMIT 2",
    "SELECT e.k, z.k, count(*) FROM @ev AS e LEFT JOIN @zones AS z ON e.v = z.k GROUP BY e.k, z.k",
    "SELECT 'x' AS c, count(*) FROM @ev WHERE false GROUP BY c",
    "SELECT count(*), sum(v), avg(v), min(t) FROM @ev WHERE false",
    "SELECT * REPLACE (k % 2 AS k), count(*) FROM @zones GROUP BY ALL",
    "SELECT s.upper(), v.avg(), e.v.max(), count() FROM @ev AS e GROUP BY ALL",
    "SELECT k, list_transform([1], lambda k: k + 1), sum(v) FROM @ev GROUP BY k",
    "SELECT typeof(sum(v)), sum(v) // 3, avg(v) FILTER (k > 0) FROM @ev",
    "SELECT x, sum(v) FROM @ev, unnest(l) AS u(x) GROUP BY x",
    "WITH a AS (FROM @ev), unused AS (FROM @days) FROM (WITH a AS (FROM a WHERE v > 1) SELECT sum(v) FROM a)",
    f"FROM {TOTALS} AS a, {TOTALS} AS b",
    "SELECT k, max(v, 2) FROM @ev GROUP BY 1",
    "SELECT avg(INTERVAL (v) DAY) FROM @ev",
    "SELECT k, sum(v) FROM @ev GROUP BY GROUPING SETS ((k), (k))",
]
FULL = [
    "SELECT max(COLUMNS('^(k|v)$')) FROM @ev",
    "SELECT alias(k), sum(v) FROM @ev GROUP BY k",
    "SELECT lower(c), count(*) FROM (SELECT s COLLATE nocase AS c FROM @ev) GROUP BY c",
    "SELECT day, median(v) FROM @ev LEFT JOIN @days ON day = t::DATE GROUP BY 1",
    "SELECT v FROM @ev WHERE t NOT IN (SELECT t FROM @ev WHERE v = 3 OR t IS NULL)",
    f"FROM {TOTALS} AS a, (SELECT k, max(v) FROM @ev GROUP BY k) AS b",
    "WITH RECURSIVE r(n) AS (SELECT 0::BIGINT UNION SELECT v FROM r JOIN @ev ON k = n) FROM r",
    f"PIVOT (SELECT k, v FROM @ev) ON v IN {tuple(range(25))} USING count(*)",
]
STRATEGIES = {"map": MAP, "by_month": BY_MONTH, "by_key": BY_KEY, "combine": COMBINE, "full": FULL}


@pytest.mark.parametrize(("strategy", "sql"), [(name, sql) for name, listed in STRATEGIES.items() for sql in listed])
def test_strategy_and_rows(events, strategy, sql):
    assert events.check(sql).slicing.strategy == strategy
