"""Each aggregate that merges gives what DuckDB gives on the whole input, with its partial results kept in Parquet."""

import math
from random import Random

import duckdb
import pytest

from nyc_flows.dialects.translate import translate
from nyc_flows.model.errors import Location
from nyc_flows.model.schema import select_as, stored_schema
from nyc_flows.planner import combine, merge_rules
from nyc_flows.planner.combine import PARTIALS, Combiner
from nyc_flows.planner.partials import CallToMerge
from nyc_flows.planner.split import NotSplitError
from nyc_flows.sql.binder import open_binder
from nyc_flows.sql.operators import Aggregation, bottom_up
from nyc_flows.sql.query import define_input, view_name

FILES = 4
# The values of x in each group g, which are dealt to the files in turn.
GROUPS = {
    "nulls": [None, None, None],
    "one": [2.5],
    "one and nulls": [None, 2.5, None],
    "two": [1.0, 4.0],
    "constant": [0.1] * 11,
    "large": [1e9 + noise / 8 for noise in (1, 5, 2, 7, 3, 3, 6, 0, 4)],
    "mixed": [3.0, None, -1.5, 0.0, 8.0, 2.0, None, 5.5, 1.0, -4.0, 7.0, 3.0, None],
    None: [1.0, 2.0, 4.0, None, 8.0, 3.0],
}
NOT_FINITE = [[math.inf], [math.nan], [1.0, math.inf, 2.0], [math.inf, -math.inf], [1.0, math.nan], [1e200, -1e200]]


class Rows:
    """An input in several files. Its column id is unique, and u is unique but for one null in each group."""

    def __init__(self, folder, groups, binder):
        self.binder = binder
        self.folder = folder
        self.db = duckdb.connect(config={"threads": 1})
        self.db.execute("SET TimeZone = 'UTC'")
        self.db.execute("CREATE TABLE r (file INT, id INT, g TEXT, x DOUBLE, y DOUBLE, u INT, k INT, v INT, s TEXT)")
        random = Random(3)
        listed = [(group, index, x) for group, values in groups.items() for index, x in enumerate(values)]
        for (group, index, x), id_ in zip(listed, random.sample(range(len(listed)), len(listed)), strict=True):
            y = None if index == 4 else random.randrange(40) / 4
            k, v = random.choice([0, 1, None]), random.choice([1, 2, 3, 7, -5, None])
            row = [index % FILES, id_, group, x, y, id_ if index else None, k, v, random.choice(["a", "A", "b", None])]
            self.db.execute("INSERT INTO r VALUES (?, ?, ?, ?::TEXT::DOUBLE, ?, ?, ?, ?, ?)", row)
        self.schema = stored_schema(self.db.sql("SELECT * EXCLUDE (file) FROM r"))
        binder.define("r", self.schema)

    def take_apart(self, text):
        sql = text.replace("@r", view_name("r"))
        root = self.binder.plan(sql)
        aggregation = next(one for one in bottom_up(root) if isinstance(one, Aggregation))
        return Combiner(self.binder.parse(sql), root, self.binder).combine(aggregation, ["r"])

    def check(self, text):
        combination = self.take_apart(text)
        for files in (range(FILES + 1), []):
            self._show("true" if files else "false")
            expected = self._result(text.replace("@r", view_name("r")))
            self._store(combination.partial, files)
            assert is_close(self._result(combination.merge), expected), f"merged wrongly: {text}"

    def _show(self, condition):
        self.db.execute(define_input("r", f"SELECT * EXCLUDE (file) FROM r WHERE {condition}"))

    def _store(self, partial, files):
        """The last of all files is empty. With no files there are no partial rows, even for a grand total."""
        rows = select_as(partial.columns, partial.sql)
        self.db.execute(f"CREATE OR REPLACE TABLE gathered AS {rows} LIMIT 0")
        for file in files:
            self._show(f"file = {file}")
            self.db.execute(f"INSERT INTO gathered {rows}")
        self._show("false")
        path = self.folder / "partials.parquet"
        self.db.execute(f"COPY gathered TO '{path}'; {define_input(PARTIALS, f'FROM {str(path)!r}')}")

    def _result(self, sql):
        relation = self.db.sql(sql)
        types = [str(type_) for type_ in relation.types]
        shown = [f"#{at}" if type_ == "DOUBLE" else f"#{at}::VARCHAR" for at, type_ in enumerate(types, 1)]
        try:
            rows = self.db.sql(f"SELECT {', '.join(shown)} FROM ({sql}) ORDER BY ALL").fetchall()
        except duckdb.OutOfRangeException:
            rows = "out of range"
        return [relation.columns, types, rows]


def is_close(found, expected):
    if isinstance(found, list | tuple) and isinstance(expected, list | tuple):
        return len(found) == len(expected) and all(map(is_close, found, expected))
    if isinstance(found, float) and isinstance(expected, float):
        # Around 1e9 a double has seven digits after the point. Sums of squares would leave none of them.
        return math.isclose(found, expected, rel_tol=1e-5, abs_tol=1e-6) or repr(found) == repr(expected)
    return found == expected


@pytest.fixture(scope="module")
def binder():
    with open_binder({}) as opened:
        yield opened


@pytest.fixture(scope="module")
def rows(tmp_path_factory, binder):
    return Rows(tmp_path_factory.mktemp("partials"), GROUPS, binder)


def calls(names, *arguments):
    return [f"{name}({listed})" for name in names.split() for listed in arguments]


SPREAD = calls("var_pop var_samp variance stddev stddev_pop stddev_samp sem skewness kurtosis kurtosis_pop", "x")
PAIRS = calls("covar_pop covar_samp corr regr_count regr_avgx regr_avgy regr_slope regr_intercept", "y, x", "x, y")
REGRESSION = calls("regr_r2 regr_sxx regr_sxy regr_syy", "y, x", "x, y")
SUMS = calls("sum avg mean fsum kahan_sum sumkahan favg product min max", "x")
TIME = "TIMESTAMP '1969-12-31 23:59:59.999998' + to_microseconds(v)"
SPAN = "to_months(v) + to_days(id) - to_microseconds(id)"
FAMILIES = {
    "logic": calls("count_if countif bool_and bool_or sum", "v > 1", "x > 0"),
    "bits": [*calls("bit_and bit_or bit_xor", "v", "id::UTINYINT", "v::BIT"), "bitstring_agg(v, -5, 7)"],
    "sums": [*SUMS, "fsum(v)", "product(v)"],
    "averages": calls("avg", "v", "v * 1.25", TIME, f"({TIME})::TIMESTAMPTZ", f"({TIME})::TIME", SPAN),
    "decimals": calls("decimal_average stddev", "v * 1.25", "v::DECIMAL(30, 4)"),
    "spread": SPREAD,
    "pairs": PAIRS,
    "regression": REGRESSION,
    "extremes": calls(
        "min max", "v, 2", "x, 1 + 2", "s, 50", "[k, v], 3", SPAN, f"({TIME})::TIME", "s::ENUM('b', 'a', 'A')"
    ),
    "values at extremes": calls("arg_min arg_max argmin argmax min_by max_by", "x, u", "[s], id::TEXT", "v, u, 3"),
    "null values at extremes": calls("arg_min_null arg_max_null", "x, u", "s, id"),
    "null keys at extremes": calls("arg_min_nulls_last arg_max_nulls_last", "x, u", "v, u, 3"),
    "ordered": calls(
        "first last any_value arbitrary", "x ORDER BY id", "v ORDER BY k DESC NULLS FIRST, u NULLS LAST, id"
    ),
    "distinct": calls("count sum avg median", "DISTINCT v", "DISTINCT k + 1"),
    "distinct lists": [
        "list(DISTINCT v ORDER BY v DESC)",
        "string_agg(DISTINCT s, '; ' ORDER BY s)",
        "quantile_disc(DISTINCT v, [0.25, 0.5])",
        "approx_count_distinct(id)",
        "count(*)",
        "stddev(x)",
    ],
}


def queries_for(listed):
    plain = ", ".join(listed)
    filtered = ", ".join(f"{call} FILTER (k = 1)" for call in listed)
    return [f"SELECT g, {plain}, {filtered} FROM @r GROUP BY g", f"SELECT {plain} FROM @r WHERE g = 'mixed'"]


@pytest.mark.parametrize("family", FAMILIES)
def test_merged_aggregates_equal_the_whole(rows, family):
    for query in queries_for(FAMILIES[family]):
        rows.check(query)


@pytest.mark.parametrize("values", NOT_FINITE, ids=str)
def test_infinity_and_nan_give_the_same_result_or_the_same_error(tmp_path, binder, values):
    unusual = Rows(tmp_path, {"only": values}, binder)
    unusual.check(f"SELECT {', '.join(SUMS)}, max(x, 2), arg_max(id, x), count(DISTINCT x) FROM @r")
    for call in ["stddev(x)", "var_pop(x)", "corr(y, x)", "covar_pop(y, x)", "regr_slope(y, x)"]:
        unusual.check(f"SELECT {call} FROM @r")


ROLLUP = "SELECT g, k, grouping(g, k), grouping(k), count(*), avg(v) FROM @r GROUP BY ROLLUP (g, k)"


@pytest.mark.parametrize(
    "query",
    [
        ROLLUP,
        "SELECT k, s, grouping_id(s, k), count(DISTINCT v), count(DISTINCT k), sum(k) FROM @r GROUP BY CUBE (k, s)",
        "SELECT k, s, v, count(*) FROM @r GROUP BY v, GROUPING SETS ((k, s), (k), (k), ())",
        "SELECT count(*) FROM @r GROUP BY GROUPING SETS ((), ())",
        "SELECT k, s FROM @r GROUP BY ROLLUP (k, s)",
        "SELECT k + 1 AS j, grouping(j), sum(v) FROM @r GROUP BY ROLLUP (j) HAVING grouping(j) = 1 OR j > 1",
        "SELECT k, k + 1, coalesce(s, 'all'), max(v) FROM @r AS t GROUP BY ROLLUP (1, t.s)",
        "SELECT k, s, rank() OVER (PARTITION BY grouping(k, s) ORDER BY sum(v)) FROM @r GROUP BY ROLLUP (k, s)",
        "SELECT k, grouping(k), count(*) FROM @r GROUP BY k",
        "SELECT k, sum(v) FROM @r GROUP BY ROLLUP (k) ORDER BY grouping(k) DESC, k LIMIT 2",
        "SELECT g, geomean(id + 1), geometric_mean(y + 1) + 1, weighted_avg(x, y), wavg(v, id) FROM @r GROUP BY ALL",
        "SELECT g FROM @r GROUP BY g HAVING geomean(id + 1) > 20 ORDER BY wavg(id, y) LIMIT 3",
        "SELECT g, x.arg_max(id), t.x.stddev(), main.corr(x, id) FROM @r AS t WHERE g = 'mixed' GROUP BY g",
        "SELECT to_days(v), (v + 5)::UTINYINT, to_json(k), count(*) FROM @r GROUP BY ALL",
        "SELECT n FROM range(40) AS _(n) WHERE n > (SELECT avg(id) / 2 FROM @r)",
        "SELECT (SELECT total FROM (SELECT sum(v) AS total FROM @r)) AS a",
        "SELECT (SELECT sum(v) FROM @r HAVING count(*) > 1) AS a",
        "SELECT max(make_timestamp_ns(id)), bit_xor(md5_number(s)), count(DISTINCT 1.5e38::HUGEINT + k) FROM @r",
        "SELECT count(DISTINCT (k, v)), count(DISTINCT 1) FROM @r",
    ],
)
def test_merged_queries_equal_the_whole(rows, query):
    rows.check(query)


@pytest.mark.parametrize(
    ("dialect", "decimal", "own"),
    [
        ("spark", "DECIMAL(10, 2)", "count_if(v > 1), count(DISTINCT k, v), every(v > 1), skewness(y)"),
        ("snowflake", "NUMBER(10, 2)", "count_if(v > 1), count(DISTINCT k, v), boolor_agg(v > 1)"),
        ("bigquery", "NUMERIC", "countif(v > 1), logical_and(v > 1)"),
    ],
)
def test_aggregates_of_other_dialects_merge(rows, dialect, decimal, own):
    shared = f"avg(CAST(y AS {decimal})), stddev(CAST(y AS {decimal})), sum(v), corr(y, id), max_by(x, id)"
    text = f"SELECT g, k, grouping(k), {shared}, {own} FROM {{{{r}}}} GROUP BY ROLLUP (g, k)"
    rows.check(translate(text, dialect, {"r": rows.schema}, Location("q.sql")).sql)


def test_a_partial_result_has_a_plain_group_by_with_the_distinct_values_as_keys(rows):
    partial = rows.take_apart("SELECT count(DISTINCT v), sum(x) FROM @r GROUP BY CUBE (g, k)").partial
    assert partial.sql.endswith("GROUP BY 1, 2, 3")


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("SELECT median(x) FROM @r", "the aggregate MEDIAN"),
        ("SELECT k AS a, k AS b FROM @r GROUP BY ROLLUP (a, b)", "grouping sets that have one key under two names"),
        ("SELECT first(x) FROM @r", "the aggregate FIRST without an ORDER BY of its own"),
        ("SELECT arg_max(x, k ORDER BY id) FROM @r", "the aggregate ARG_MAX with an ORDER BY of its own"),
        ("SELECT arg_max(val := id, arg := x) FROM @r", "the aggregate ARG_MAX with named arguments"),
        ("SELECT count(DISTINCT s COLLATE nocase) FROM @r", "an aggregation with a collation"),
        ("SELECT arg_max(id, c) FROM (SELECT id, s COLLATE nocase AS c FROM @r)", "an aggregation with a collation"),
        ("SELECT first(id ORDER BY s COLLATE nocase) FROM @r", "an aggregation with a collation"),
        ("SELECT max({'t': make_timestamp_ns(id)}) FROM @r", "TIMESTAMP_NS., which cannot be stored"),
    ],
)
def test_what_does_not_merge_is_named(rows, query, reason):
    with pytest.raises(NotSplitError, match=f"{reason}$"):
        rows.take_apart(query)


def with_rule(name, rule):
    return merge_rules, "_RULES", {**merge_rules._RULES, name: rule}


def by_sums_of_squares(call):
    count, total = call.partial("count"), call.partial("sum")
    squares = call.partial("sum", [call.expression("_0 * _0")])
    return f"sum({squares}) / sum({count}) - (sum({total}) / sum({count})) ** 2"


def keeping_null_values(call, name, arguments, skip_null_values, variant=CallToMerge.variant):
    return variant(call, name, arguments)


@pytest.mark.parametrize(
    ("loosened", "query"),
    [
        (with_rule("var_pop", by_sums_of_squares), "SELECT g, var_pop(x) FROM @r GROUP BY g"),
        (with_rule("regr_count", merge_rules._sum_of_results), "SELECT regr_count(y, x) FROM @r"),
        (with_rule("count_if", merge_rules._count), "SELECT count_if(v > 1) FROM @r"),
        ((merge_rules, "_over_distinct_values", merge_rules._count), "SELECT count(DISTINCT v) FROM @r"),
        ((CallToMerge, "had_rows", lambda call: "true"), queries_for(FAMILIES["ordered"])[0]),
        ((CallToMerge, "had_rows", lambda call: "true"), queries_for(FAMILIES["distinct"])[0]),
        ((CallToMerge, "variant", keeping_null_values), queries_for(FAMILIES["values at extremes"])[0]),
        ((combine, "_group_by", lambda select: "GROUP BY p0, p1"), ROLLUP),
        ((combine, "compares_values", lambda rule: False), "SELECT count(DISTINCT s COLLATE nocase) FROM @r"),
    ],
)
def test_a_loosened_rule_is_caught(rows, monkeypatch, loosened, query):
    monkeypatch.setattr(*loosened)
    with pytest.raises(AssertionError, match="merged wrongly"):
        rows.check(query)


def test_a_stored_table_of_statistics_follows_a_deleted_file(site):
    for name, values in {"a": "1,1\n1,3\n", "b": "1,5\n,7\n", "c": "2,100\n"}.items():
        site.write(f"src/ev/{name}.csv", f"k,x\n{values}")
    site.flow(
        "read: {ev: {connection: src, prefix: ev/}}",
        spread="SELECT grouping(k), k, var_pop(x).round(3), avg(to_days(x))::TEXT FROM {{ev}} GROUP BY ROLLUP (k)",
    )
    assert site.build()["f.spread"].strategy == "combine"
    (site.root / "src/ev/c.csv").unlink()
    site.build()
    assert set(site.rows("spread")) == {
        (0, 1, 2.667, "3 days"),
        (0, None, 0.0, "7 days"),
        (1, None, 5.0, "4 days"),
    }
