"""Snowpark code has Snowflake's meaning. The expected values follow Snowflake's manual and Snowpark's source."""

from datetime import date, datetime
from decimal import Decimal as D

import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows.transforms.dataframe.snowpark.functions import FUNCTIONS
from nyc_flows.transforms.on_spark import runs_on_spark
from nyc_flows_tests.support.compiled import compile_on, declare, evaluate

# 29 February 2020 is a Saturday.
INPUTS = {
    "one": """
        SELECT 7::BIGINT AS i, 2.5::DOUBLE AS x, 2.50::DECIMAL(8,2) AS m, 'hello' AS s, NULL::VARCHAR AS nothing,
            DATE '2020-02-29' AS d, TIMESTAMP '2020-02-29 15:04:05' AS ts, 3 AS day, 'a''b\\c' AS "odd ""name"
    """,
    "rows": "FROM (VALUES (1, 'a', 2), (2, 'a', NULL), (3, 'b', 1)) AS _(id, g, v)",
}
IMPORTS = "from snowflake.snowpark import Window, functions as F\nfrom snowflake.snowpark.types import *\n"


def transform_of(site, result, imports=IMPORTS, settings="", parameters="session, inputs"):
    prelude = "import datetime, decimal\n"
    site.write(
        "team/f/t.py", f"{imports}{prelude}def transform({parameters}):\n    o, r = inputs\n    return {result}\n"
    )
    return declare(site, f"python: t.py\ninputs: [one, rows]\n{settings}", INPUTS)


def rows_of(site, result, **options):
    table = evaluate(transform_of(site, result, **options), INPUTS)
    return table.column_names, list(zip(*table.to_pydict().values(), strict=True))


VALUES = {
    # Casts and arithmetic.
    "o.x.cast(IntegerType())": 3,
    "(-o.m).cast('int')": -3,
    "F.lit('2.5').cast('long')": 3,
    "F.lit(0.1).cast(FloatType())": 0.1,
    "F.lit(2**31).cast(IntegerType())": 2**31,
    "F.lit('on').cast(BooleanType())": True,
    "F.try_cast('s', DecimalType(5, 1))": None,
    "(o.x * 2).cast(StringType())": "5",
    "o.i / 3": D("2.333333"),
    "1 - (o.i % 4) ** 2": -8.0,
    "o.m * 1.5": 3.75,
    "F.coalesce(o.m, F.lit(0.5))": D("2.50"),
    "F.lit(decimal.Decimal('1.5'))": D("1.500000000000000000"),
    "F.div0('i', 0)": D("0.000000"),
    "F.log(2, 8)": 3.0,
    "F.round('m', scale=0)": D(3),
    "F.avg('i')": D("7.000000"),
    # Nulls.
    "F.greatest('i', F.lit(None))": None,
    "F.concat_ws(F.lit('-'), 's', 'nothing')": None,
    "F.when(o.nothing.is_null(), 's').when('i > 0', 'b').otherwise('c')": "s",
    "F.iff('i > 9', 1, None)": None,
    "o.nothing.equal_null(None) & ~o.i.in_(1, 2) & o.i.between(7, 8)": True,
    # Text.
    "o.s.rlike('ell')": False,
    "o.s.regexp('H.*', 'i')": True,
    r"F.regexp_replace('s', '(l+)', r'<\1>')": "he<ll>o",
    "F.regexp_replace('s', '(l+)', '$1')": "he$1o",
    "F.regexp_extract('s', '(x)', 1)": "",
    "F.regexp_extract('nothing', '(x)', 1)": "",
    "F.regexp_count('s', 'l', 4)": 1,
    r"""F.col('"odd ""name"') == "a'b\\c" """: True,
    r"""F.col('odd "name').like("a'b\\c")""": True,
    "F.initcap(F.lit('mary-ann'))": "Mary-Ann",
    "F.ltrim('s', F.lit('eh'))": "llo",
    "F.substring('s', -9, 6)": "",
    "F.instr('s', 'l') + F.locate('l', 's', 4)": 7,
    "o.s.startswith('he') & o.s.contains('s')": True,
    # Times.
    "F.add_months('d', 1)": date(2020, 3, 31),
    "F.date_format('ts', 'yyyy-mm-dd hh24:mi')": "2020-02-29 15:04",
    "F.date_format('ts', 'HH:mm')": "15:02",
    "F.to_date(F.lit('02-03-2020'), 'dd-mm-yyyy')": date(2020, 3, 2),
    "F.to_date(F.lit('02/03/2020'))": date(2020, 2, 3),
    "F.to_timestamp(F.lit('2020-01-01 10:00:00-05:00'))": datetime(2020, 1, 1, 10),
    "F.dayofweek('d')": 6,
    "F.date_add('ts', 1)": datetime(2020, 3, 1, 15, 4, 5),
    "F.date_sub('d', 'day')": date(2020, 2, 26),
    "F.datediff('year', F.lit(datetime.date(2019, 12, 31)), 'd')": 1,
    "F.date_trunc('month', 'd')": date(2020, 2, 1),
    "o.d - datetime.date(2020, 2, 1)": 28,
    "F.from_unixtime(F.lit(60))": datetime(1970, 1, 1, 0, 1),
    "F.unix_timestamp(F.lit('1970-01-02'))": 86400,
    "F.convert_timezone(F.lit('Asia/Tokyo'), 'ts', F.lit('UTC'))": datetime(2020, 3, 1, 0, 4, 5),
    "F.date_part('dayofweek', 'd') + F.daydiff('d', F.date_from_parts(2020, 2, 1))": 34,
    "F.last_day(F.next_day('d', 'mo'), F.lit('quarter'))": date(2020, 3, 31),
    "F.try_to_date('s', 'YYYY')": None,
    "F.timestamp_from_parts(2020, 1, 1, 'i', 0, 0)": datetime(2020, 1, 1, 7),
    # The other ways of passing arguments.
    "F.lpad('s', 7, F.lit('*'))": "**hello",
    "F.replace('s', 'l')": "heo",
    "F.position(F.lit('l'), 's', 4) + F.charindex(F.lit('l'), 's')": 7,
    "F.split_part('s', F.lit('e'), 2)": "llo",
    "F.regexp_substr('s', F.lit('(l)(o)'), 1, 1, F.lit('e'), 2)": "o",
    "F.decode('i', F.lit(7), 's', F.lit('no'))": "hello",
    "F.to_decimal('x', 5, 1) + F.try_to_number(F.lit('1,000.5'), 9, 1, '9,999.9')": D("1003.0"),
    "F.log10(100) + F.negate('x')": -0.5,
    "F.percentile_cont(0.5).within_group('i')": D("7.000"),
    "F.count_distinct('i', 's') + F.sum_distinct('i') + F.max_by('i', 'x')": 15,
    "F.array_size(F.array_agg('i', is_distinct=True))": 1,
    "F.ntile(2).over(Window.order_by('i')) + F.nth_value('i', 1).over(Window.order_by('i'))": 8,
    "F.current_date() > o.d": True,
    # SQL.
    "F.sql_expr('dateadd(day, day, d) -- three days')": date(2020, 3, 3),
    "F.sql_expr('x::int + 1') * 2": 8,
    "F.call_function('zeroifnull', None) + F.builtin('len')('abc')": 3,
}


@pytest.mark.parametrize("expression", VALUES)
def test_value(site, expression):
    _, rows = rows_of(site, f"o.select(({expression}).alias('v'))")
    # repr tells 3 from 3.0, and 3.5 from 3.50.
    assert repr(rows) == repr([(VALUES[expression],)])


FRAMES = {
    "r.select('g').union(r.select('g')).sort('g')": (["g"], [("a",), ("b",)]),
    "r.select('g').union_all(r.select('g')).agg(F.count('*').as_('n'))": (["n"], [(6,)]),
    "r.select('g', 'id').unionByName(r.select('id', 'g')).agg(('id', 'count'))": (["COUNT(ID)"], [(3,)]),
    "r.select('g').minus(r.filter('id = 3').select('g'))": (["g"], [("a",)]),
    "r.with_column('id', r.id * 2).sort('id').limit(1, offset=1)": (["g", "v", "id"], [("a", None, 4)]),
    "r.with_columns(['id'], [r.v], keep_column_order=True).where('g = $$b$$')": (["id", "g", "v"], [(1, "b", 1)]),
    "r.rename({'id': 'g', 'g': 'id'}).drop('V', 'other').sort().limit(1)": (["g", "id"], [(1, "a")]),
    "r.select([name for name in r.columns if name.startswith('I')]).agg({'id': 'max'})": (["MAX(ID)"], [(3,)]),
    "o.select([f.name for f in o.schema.fields if isinstance(f.datatype, DecimalType)])": (["M"], [(D("2.50"),)]),
    "r.select_expr('id / 2 AS half', 'g').sort('half').limit(1)": (["half", "g"], [(D("0.5"), "a")]),
    # Snowpark puts nulls first, though Snowflake's SQL puts them last.
    "r.sort('v').select('id')": (["id"], [(2,), (3,), (1,)]),
    "r.sort('v', ascending=False).select('id')": (["id"], [(1,), (3,), (2,)]),
    "r.sort(r.v.asc(), ascending=False).select('id')": (["id"], [(2,), (1,), (3,)]),
    "r.select(F.rank().over(Window.order_by('v')).as_('n')).sort('n').limit(1)": (["n"], [(1,)]),
    "r.agg(F.listagg('id', ',').within_group('v').as_('ids'))": (["ids"], [("3,1,2",)]),
    "r.select(F.last_value('id').over(Window.order_by('id')).as_('n')).distinct()": (["n"], [(3,)]),
    "r.select(F.lag('v', 1, 0, ignore_nulls=True).over(Window.order_by('id')).as_('n')).sort('n')": (
        ["n"],
        [(0,), (2,), (2,)],
    ),
    "r.select(F.sum('id').over(Window.partition_by('g').order_by('id').rows_between(Window.UNBOUNDED_PRECEDING, 0))"
    ".as_('n')).sort('n')": (["n"], [(1,), (3,), (3,)]),
    "r.group_by('g').sum('v').sort('g')": (["g", "SUM(V)"], [("a", 2), ("b", 1)]),
    "r.rollup('g').count().sort('g')": (["g", "count"], [(None, 3), ("a", 2), ("b", 1)]),
    "r.drop('id').pivot('g', ['a', 'z']).sum('v')": (["'a'", "'z'"], [(2, None)]),
    "r.group_by('g').pivot('id', [1, 3]).agg(F.max('v')).sort('g')": (
        ["g", "1", "3"],
        [("a", 2, None), ("b", None, 1)],
    ),
    "r.filter(r.id == 2).unpivot('n', 'what', ['id', 'v'])": (["g", "what", "n"], [("a", "ID", 2)]),
    "r.sort(r.id.desc()).drop_duplicates('g').select('id').sort('id')": (["id"], [(2,), (3,)]),
    "r.join(r.select('id', 'v'), 'id', rsuffix='_r').filter('id = 1')": (["id", "g", "v", "v_r"], [(1, "a", 2, 2)]),
    "r.join(o, r.id == o['day'], how='left').sort(r.id).select(o.i)": (["i"], [(None,), (None,), (7,)]),
    "r.join(o, F.sql_expr('id = day'), 'anti').select('id').sort('id')": (["id"], [(1,), (2,)]),
    "r.alias('a').join(r.alias('b'), F.col('a', 'id') == F.col('b', 'v')).select(F.col('b', 'id')).sort()": (
        ["id"],
        [(1,), (3,)],
    ),
    "r.natural_join(r.select('v')).select('id').sort('id')": (["id"], [(1,), (3,)]),
    "r.na.fill(0).filter('id = 2')": (["id", "g", "v"], [(2, "a", 0)]),
    "r.fillna({'v': 0.5}).filter('id = 2').select('v')": (["v"], [(None,)]),
    "r.dropna().replace('a', 'c').sort('id').limit(1)": (["id", "g", "v"], [(1, "c", 2)]),
    "session.sql('SELECT x::int AS n FROM one')": (["n"], [(3,)]),
    "session.create_dataframe([[1, 2.5]], schema=['a', 'b']).select(F.col('b').cast('int'))": (["b"], [(3,)]),
    "session.create_dataframe([], StructType([StructField('a', DateType())]))": (["a"], []),
}


@pytest.mark.parametrize("result", FRAMES)
def test_frame(site, result):
    assert rows_of(site, result) == FRAMES[result]


def test_every_plain_function_is_one_of_the_dialects():
    from nyc_flows.dialects.vendors.snowflake import SNOWFLAKE
    from nyc_flows.transforms.dataframe.snowpark.functions import _PLAIN_FUNCTIONS

    plain = {name for names in _PLAIN_FUNCTIONS.values() for name in names.split()}
    assert plain <= SNOWFLAKE.functions.keys() & FUNCTIONS.keys()


CAST = "o.select(F.col('x').cast('int'))"


@pytest.mark.parametrize(
    ("result", "options", "expected"),
    [
        (CAST, {"imports": "import snowflake.snowpark.functions as F\n"}, 3),
        (CAST, {"imports": "from snowflake import snowpark\nF = snowpark.functions\n"}, 3),
        (CAST, {"imports": "import helper\n"}, 3),
        (CAST, {"imports": "", "parameters": "session: Session, inputs: List[DataFrame]"}, 3),
        (CAST, {"imports": "", "settings": "dialect: snowflake"}, 3),
        (f"{CAST}.order_by('x')", {"imports": "from nyc_flows import functions as F\n"}, 3),
        (CAST, {"imports": ""}, 2),
        (CAST, {"imports": "from nyc_flows import functions as F\n", "settings": "dialect: snowflake"}, 2),
        (CAST, {"imports": "from pyspark.sql import functions as F\n", "parameters": "session: Session, inputs"}, 2),
    ],
)
def test_the_code_says_whose_meaning_it_has(site, result, options, expected):
    site.write("team/f/helper.py", "from snowflake.snowpark.functions import col, parse_json")
    assert rows_of(site, result, **options) == (["x"], [(expected,)])


def test_spark_is_never_given_snowpark_code(site):
    assert not runs_on_spark(transform_of(site, CAST, settings="engine: {type: spark}"))
    assert runs_on_spark(transform_of(site, CAST, imports="", settings="engine: {type: spark}"))


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("o.select(F.parse_json('s'))", "Snowpark's parse_json is not supported"),
        ("o.select(F.split('s', F.lit('l')))", "Snowpark's split is not supported"),
        ("o.select(F.datediff('d', 'd'))", r"supported as datediff\(part, col1, col2\)"),
        ("o.select(F.concat_ws('-', 's', 's'))", "There is no column '-'"),
        ("o.select(F.date_format('ts', 'EEEE'))", "'EEEE' in the pattern"),
        ("o.select(F.call_function('a(); --', 1))", "not the name of a built-in function"),
        ("o.select(o.i.cast('int) + (1'))", "not a type"),
        ("o.filter('i > 0 UNION SELECT 1')", "one SQL expression"),
        ("o.filter(o.i > 0 and o.x > 0)", "neither true nor false"),
        ("o.filter(o.i.in_(r))", "Write a join"),
        ("o.with_column_renamed('ss', 't')", "Did you mean 's'"),
        ("o.to_pandas()", r"needs the rows.* a pandas transform\.$"),
        ("o.exceptAll(o)", "no column or method 'exceptAll'"),
        ("F.udf(str)", "A UDF runs Python"),
    ],
)
def test_what_is_not_supported_is_an_error_at_its_line(site, result, message):
    with pytest.raises(FlowsError, match=f"t.py:6: .*{message}"):
        compile_on(transform_of(site, result), INPUTS)


def test_an_error_says_why_code_without_imports_was_read_as_snowparks(site):
    with pytest.raises(FlowsError, match=r"read as Snowpark code, because t\.py:4 uses with_column"):
        compile_on(transform_of(site, "o.with_column('a', F.size('s'))", imports=""), INPUTS)


def test_code_may_not_import_both_libraries(site):
    with pytest.raises(FlowsError, match=r"t\.py:3: This code imports both"):
        compile_on(transform_of(site, CAST, imports=IMPORTS + "import pyspark.sql\n"), INPUTS)
