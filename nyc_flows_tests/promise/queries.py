"""Random queries. Each gives the columns t and u (times), k and v (integers), so that any can feed any other."""

from dataclasses import dataclass
from random import Random

from nyc_flows_tests.promise.aggregates import aggregate_calls, as_integer

TIMES = [
    *["{}"] * 6,
    *["CAST({} AS DATE)"] * 3,
    "date_trunc('day', {})",
    "date_trunc('month', {})",
    "CAST({} AS TIMESTAMP)",
    "date_trunc('week', {})",
    "date_trunc('quarter', {})",
    "date_trunc('year', {})",
    "last_day({})",
    "{} + INTERVAL 1 DAY",
    "CAST({} AS TIMESTAMP_S)",
    "coalesce({}, DATE '2016-01-31')",
]
AGGREGATES = [
    "sum(v)",
    "count(*)",
    "count(u)",
    "min(v)",
    "max(v) - min(v)",
    "floor(avg(v) * 4 + 0.001)",
    "sum(v) FILTER (WHERE k > 0)",
    "count(DISTINCT v)",
    "floor(mean(v) + 0.001)",
    "median(v) * 2",
    "v.abs().sum()",
    "sum(sum(v)) OVER ()",
]
# Each holds v under the key amountUsd. Where letter case can tell keys apart, k is under amountusd.
DOCUMENT = "json_object('amountUsd', v, 'amountusd', k)"
MIXED_CASE_KEYS = [
    f"({DOCUMENT}).amountUsd::BIGINT",
    f"({DOCUMENT}).amountUsd::BIGINT - ({DOCUMENT}).amountusd::BIGINT",
    f"({DOCUMENT} ->> '$.amountUsd')::BIGINT",
    "(to_json({'amountUsd': v}) ->> 'amountUsd')::BIGINT",
    "(to_json(struct_pack(amountUsd := v))).amountUsd::BIGINT",
    "({'amountUsd': v}).AMOUNTUSD",
    "(MAP {'amountUsd': v, 'amountusd': k})['amountUsd']",
    "(MAP {'amountUsd': v, 'amountusd': k}).amountUsd",
]
JOINS = ["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
SET_OPERATIONS = ["UNION", "UNION ALL", "UNION ALL", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL"]


@dataclass
class Queries:
    random: Random
    tables: list[str]
    in_turn: bool = False
    """Takes the tables one after another, so that few are read twice."""
    taken: int = 0

    def query(self, depth=2):
        shape = self.random.choice(SHAPES)
        query = shape(self, depth - 1)
        return f"{query}\nORDER BY ALL" if self.random.random() < 0.04 and "ORDER BY ALL" not in query else query

    def source(self, depth):
        if depth <= 0 or self.random.random() < 0.55:
            self.taken += 1
            name = self.tables[(self.taken - 1) % len(self.tables)] if self.in_turn else self.random.choice(self.tables)
            return "{{" + name + "}}"
        return f"({self.query(depth)})"

    def time(self, table=""):
        return self.random.choice(TIMES).format(table + self.random.choice("tttu"))

    def pick(self, *choices):
        return self.random.choice(choices)

    def aggregate(self, usual=AGGREGATES):
        chance = self.random.random()
        if chance < 0.2:
            return as_integer(self.pick(*aggregate_calls()))
        if chance < 0.35:
            return f"{self.pick('sum', 'min', 'count')}({self.pick(*MIXED_CASE_KEYS)})"
        return self.pick(*usual)

    def project(self, depth):
        where = self.pick("true", "v > 1", "t IS NOT NULL", "k <> 1 OR u IS NULL", "t >= DATE '2016-02-01'")
        value = self.pick("v", "v + k", "(v - k).abs()", "1", "unnest([v, k])", self.pick(*MIXED_CASE_KEYS))
        return f"SELECT {self.time()} AS t, u, k, {value} AS v FROM {self.source(depth)} AS x WHERE {where}"

    def join(self, depth):
        left, right = self.time("l."), self.time("r.")
        on = self.pick(
            *[f"{left} = {right}"] * 3,
            f"{right} = {left} AND l.k = r.k",
            f"{left} IS NOT DISTINCT FROM {right} AND l.k = r.k",
            f"({left} = {right} OR l.v = r.v) AND l.k = r.k",
            "l.k = r.k AND l.v = r.v",
        )
        time = self.pick("l.t", "l.t", "r.t", f"coalesce({left}, {right})", "coalesce(l.t, r.t)")
        columns = f"{time} AS t, {self.pick('l.u', 'r.u', 'r.t')} AS u, l.k, coalesce(l.v, 0) + coalesce(r.v, 0) AS v"
        sources = f"{self.source(depth)} AS l", f"{self.source(depth)} AS r"
        if self.random.random() < 0.15:
            return f"SELECT {columns} FROM {sources[0]}, {sources[1]} WHERE {on}"
        return f"SELECT {columns} FROM {sources[0]} {self.pick(*JOINS)} {sources[1]} ON {on}"

    def join_using(self, depth):
        joins = "".join(
            f" {self.pick(*JOINS)} {self.source(depth)} AS {alias} USING (t, k)" for alias in self.pick("r", "rs")
        )
        return f"SELECT t, l.u, k, r.v FROM {self.source(depth)} AS l{joins}"

    def join_using_across_types(self, depth):
        time, key = self.pick("DATE", "TIMESTAMP", "TIMESTAMP_S"), self.pick("INTEGER", "DOUBLE", "DECIMAL(20, 1)")
        right = f"(SELECT CAST(t AS {time}) AS t, CAST(k AS {key}) AS k, v AS w FROM {self.source(depth)} AS y) AS r"
        join = self.pick(*JOINS)
        joined = self.pick(f"{join} {right} USING (t, k)", f"NATURAL {join} {right}")
        columns = "CAST(t AS TIMESTAMP) AS t, u, CAST(k AS BIGINT) AS k, w AS v"
        return f"SELECT {columns} FROM {self.source(depth)} AS l {joined}"

    def grouped_outer_join(self, depth):
        # The side that an outer join fills with nulls has no key, since every month has such rows.
        time = self.pick("l.t", "r.t", "coalesce(l.t, r.t)")
        join = f"{self.source(depth - 1)} AS l {self.pick('LEFT', 'RIGHT', 'FULL')} JOIN {self.source(depth - 1)} AS r"
        columns = f"{time} AS t, max(l.u) AS u, count(DISTINCT l.k) AS k, count(*) AS v"
        return f"SELECT {columns} FROM {join} ON l.t = r.t AND l.v = r.v GROUP BY 1"

    def comma_join(self, depth):
        # A comma binds less tightly than JOIN, so USING takes m.k and never l.k.
        first, second, third = (self.source(depth - 1) for _ in range(3))
        join = f"{second} AS m {self.pick(*JOINS)} {third} AS r USING ({self.pick('k, v', 't, k')})"
        where = f"{self.time('l.')} = {self.time(self.pick('m.', 'r.'))}"
        return f"SELECT l.t, r.u, l.v AS k, r.v FROM {first} AS l, {join} WHERE {where}"

    def shadowing_alias(self, depth):
        # In WHERE and GROUP BY a name means the column. In ORDER BY and DISTINCT ON it means the alias.
        time, source = self.time(), f"{self.source(depth)} AS x"
        return self.pick(
            f"SELECT u AS t, t AS u, v AS k, k AS v FROM {source} WHERE k > 0 AND t IS NOT NULL",
            f"SELECT {time} AS t, u, k % 2 AS k, CAST(sum(v) AS BIGINT) AS v FROM {source} GROUP BY t, u, k",
            f"SELECT min(t) AS t, max(t) AS u, k % 2 AS k, max(v + k) AS v FROM {source} GROUP BY k HAVING k > 0",
            f"SELECT u AS t, u, k, count(*) OVER (PARTITION BY t) AS v FROM {source}",
            f"SELECT DISTINCT ON (t) DATE '2016-01-31' + k::INTEGER AS t, NULL::DATE AS u, k, k AS v FROM {source}",
            f"FROM (SELECT min(t) AS t, max(u) AS u, -k AS k, max(v) AS v FROM {source} GROUP BY k ORDER BY k LIMIT 2)",
        )

    def filter_join(self, depth):
        join, on = self.pick(
            (self.pick("SEMI", "ANTI"), f"{self.time('l.')} = {self.time('r.')}"),
            (self.pick("SEMI", "ANTI"), "l.k = r.k AND l.v < r.v"),
        )
        return f"SELECT l.* FROM {self.source(depth)} AS l {join} JOIN {self.source(depth)} AS r ON {on}"

    def asof_join(self, depth):
        right = f"(SELECT t, max(v) AS v FROM {self.source(depth)} AS x GROUP BY t)"
        return (
            f"SELECT l.t, r.t AS u, l.k, r.v FROM {self.source(depth)} AS l ASOF LEFT JOIN {right} AS r ON l.t >= r.t"
        )

    def set_operation(self, depth):
        operation = self.pick(*SET_OPERATIONS, "UNION BY NAME")
        second = self.pick("t, u, k, v", "t, u, k, v", "u, t, k, v", "u AS t, NULL::DATE AS u, k, v")
        right = f"SELECT {second} FROM {self.source(depth)} AS y"
        right = self.pick(*[right] * 9, "SELECT DATE '2016-01-31' AS t, NULL::DATE AS u, 1 AS k, 1 AS v")
        return f"SELECT * FROM {self.source(depth)} AS x {operation} {right}"

    def window(self, depth):
        partition = self.pick(f"PARTITION BY {self.time()}", f"PARTITION BY k, {self.time()}", "PARTITION BY k", "")
        call = self.pick("sum(v)", "count(*)", "rank()")
        source = f"{self.source(depth)} AS x"
        return self.pick(
            f"SELECT t, u, k, CAST({call} OVER ({partition} ORDER BY x.v) AS BIGINT) AS v FROM {source}",
            f"SELECT t, u, k, CAST({call} OVER w AS BIGINT) AS v FROM {source} WINDOW w AS ({partition} ORDER BY k)",
            f"SELECT * FROM {source} QUALIFY rank() OVER ({partition} ORDER BY v) = 1",
        )

    def group(self, depth):
        time = self.time("x.")
        keys = self.pick(
            *[f"{time}, k"] * 2,
            "ALL",
            "1, 3",
            f"{time}, ROLLUP (k)",
            f"ROLLUP ({time}, k)",
            f"CUBE (k, {time})",
            f"GROUPING SETS (({time}, k), ({time}))",
            f"GROUPING SETS (({time}, k), (k))",
        )
        aggregate = self.aggregate(AGGREGATES[:-1] if keys == "ALL" else AGGREGATES)
        columns = f"{time} AS t, max(u) AS u, k, CAST({aggregate} AS BIGINT) AS v"
        source, having = self.source(depth), self.pick("", "", " HAVING count(*) > 1")
        return f"SELECT {columns} FROM {source} AS x GROUP BY {keys}{having}"

    def total(self, depth):
        keys = [("k", " GROUP BY k"), ("k % 2", " GROUP BY k % 2"), ("0", "")]
        key, group = self.pick(*keys, (self.pick(*MIXED_CASE_KEYS), " GROUP BY 3"))
        columns = f"min(t) AS t, max(u) AS u, {key} AS k, CAST({self.aggregate()} AS BIGINT) AS v"
        return f"SELECT {columns} FROM {self.source(depth)} AS x{group}"

    def distinct(self, depth):
        return self.pick(
            f"SELECT DISTINCT {self.time()} AS t, NULL::DATE AS u, k, 1 AS v FROM {self.source(depth)} AS x",
            f"SELECT DISTINCT NULL::DATE AS t, NULL::DATE AS u, k, v FROM {self.source(depth)} AS x",
            f"FROM (SELECT DISTINCT ON ({self.pick('t', 'k')}) * FROM {self.source(depth)} AS x ORDER BY v, k, t, u)",
        )

    def subquery(self, depth):
        other = f"{self.source(depth)} AS y"
        condition = self.pick(
            f"v >= (SELECT avg(v) FROM {other})",
            f"v {self.pick('IN', 'NOT IN')} (SELECT k FROM {other} WHERE k IS NOT NULL)",
            f"t {self.pick('IN', 'NOT IN')} (SELECT t FROM {other})",
            f"EXISTS (SELECT 1 FROM {other} WHERE y.t = x.t AND y.v > x.v)",
            f"v = (SELECT max(v) FROM {other} WHERE y.k = x.k)",
        )
        return f"SELECT * FROM {self.source(depth)} AS x WHERE {condition}"

    def cte(self, depth):
        use = self.pick(
            "SELECT * FROM c WHERE v <> 2",
            "SELECT t, NULL::DATE AS u, k, 0 AS v FROM c",
            "SELECT * FROM c AS renamed(u, t)",
            "SELECT * FROM c UNION ALL SELECT * FROM c",
            "SELECT * FROM c WHERE v = (SELECT max(v) FROM c)",
            "SELECT * FROM (SELECT * FROM c ORDER BY v, k, t, u LIMIT 4)",
            "SELECT t, NULL::DATE AS u, 0 AS k, v FROM (SELECT k, v, u, t FROM c ORDER BY ALL LIMIT 4)",
        )
        return f"WITH c AS (SELECT t, u, k, v FROM ({self.query(depth)})) {use}" if depth >= 0 else self.project(depth)

    def by_entity(self, depth):
        source, key = f"{self.source(depth)} AS x", self.pick("k", "k", "k", "v", "u")
        ordered = f"OVER (PARTITION BY {key} ORDER BY t, u, k, v)"
        value = self.pick("count(DISTINCT v)", "median(v) * 2", "list_sum(list(v))", "sum(v)", "stddev_pop(v) * 7")
        return self.pick(
            f"SELECT * FROM {source} QUALIFY row_number() {ordered} = 1",
            f"SELECT t, u, k, CAST({self.pick('lag(v)', 'lead(k)', 'sum(v)')} {ordered} AS BIGINT) AS v FROM {source}",
            f"SELECT max(t) AS t, min(u) AS u, k, arg_max(v, (t, v)) AS v FROM {source} GROUP BY k",
            f"SELECT max(t) AS t, min(u) AS u, k, CAST({value} AS BIGINT) AS v FROM {source} GROUP BY k",
            f"SELECT d.t, d.u, k, s.v FROM {self.source(depth)} AS d {self.pick(*JOINS)} "
            f"(SELECT k, CAST({value} AS BIGINT) AS v FROM {source} GROUP BY k) AS s USING (k)",
        )

    def join_by_key(self, depth):
        left, right = self.pick(
            *[("l.k", "r.k")] * 3, ("l.v", "r.k"), ("l.k::VARCHAR", "r.v::VARCHAR"), ("l.k // 2", "r.k")
        )
        on = f"{left} {self.pick('=', '=', 'IS NOT DISTINCT FROM')} {right}"
        driver, other = f"{self.source(depth - 1)} AS l", f"{self.source(depth)} AS r"
        third = f"{self.pick('JOIN', 'LEFT JOIN')} {self.source(0)} AS s"
        third += f" ON s.k {self.pick('=', 'IS NOT DISTINCT FROM')} r.v"
        return self.pick(
            f"SELECT l.t, r.u, 0 AS k, r.v FROM {driver} {self.pick(*JOINS)} {other} ON {on}",
            f"SELECT l.t, s.u, 0 AS k, s.v FROM {driver} {self.pick('JOIN', 'LEFT JOIN')} {other} ON {on} {third}",
            f"SELECT l.* FROM {driver} {self.pick('SEMI', 'ANTI')} JOIN {other} ON {on} AND r.v > 1",
            f"SELECT * FROM {driver} WHERE {self.pick('', 'NOT')} EXISTS (FROM {other} WHERE {on} AND r.v > 1)",
            f"SELECT * FROM {driver} WHERE {left} {self.pick('IN', 'NOT IN')}"
            f" (SELECT {right} FROM {other} WHERE v > 3)",
            f"SELECT t, u, k, ({left} IN (SELECT {right} FROM {other} WHERE v > 3))::BIGINT AS v FROM {driver}",
            f"SELECT t, u, k, (SELECT {self.pick('count(*)', 'max(v)')} FROM {other} WHERE {on}) AS v FROM {driver}",
        )

    def by_period(self, depth):
        keys = self.pick(
            *("year(t)", "year(t), month(t)", "year(t), quarter(t)", "month(t)", "year(t), month(u)", "yearweek(t)"),
            *("strftime(t, '%Y-%m')", "strftime(t, '%m')", "strftime(t, '%Y')", "strftime(t, '%Y-%m-%d')"),
        )
        columns = "min(t) AS t, max(u) AS u, count(*) AS k, CAST(median(v) * 2 AS BIGINT) AS v"
        return f"SELECT {columns} FROM {self.source(depth)} AS x GROUP BY {keys}"

    def top(self, depth):
        order = self.pick("v DESC, k, t, u", "k NULLS FIRST, -v, t DESC, u")
        limit = self.pick("LIMIT 3", "LIMIT 2 OFFSET 2")
        return f"FROM (SELECT * FROM {self.source(depth)} AS x ORDER BY {order} {limit})"


SHAPES = [
    *[Queries.by_entity, Queries.join_by_key] * 2,
    *[Queries.by_period, Queries.top],
    *[Queries.project, Queries.join, Queries.group, Queries.set_operation] * 2,
    *[Queries.join_using, Queries.filter_join, Queries.asof_join, Queries.window, Queries.total],
    *[Queries.distinct, Queries.subquery, Queries.cte],
    *[Queries.join_using_across_types, Queries.grouped_outer_join, Queries.comma_join, Queries.shadowing_alias],
]
