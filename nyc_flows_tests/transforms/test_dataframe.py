import subprocess
import sys
from datetime import date

import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows_tests.support.compiled import compile_on, declare, evaluate

INPUTS = {"rides": "SELECT 1 AS Id, 2.5::DOUBLE AS Fare, '2016-01-10 08:30:00' AS pickup_datetime"}


def python(site, code):
    site.write("team/f/t.py", code)
    return declare(site, "python: t.py\ninputs: rides", INPUTS)


def returning(site, *lines):
    body = "".join(f"    {line}\n" for line in lines)
    return python(site, f"def transform(session, inputs):\n    (r,) = inputs\n{body}")


def test_a_snowpark_function_runs_with_no_imports(site):
    code = """
        def transform(session: Session, inputs: List[DataFrame]) -> DataFrame:
            with_day = inputs[0].with_column('Day', F.date_trunc('day', F.to_timestamp('PICKUP_DATETIME')))
            return with_day.group_by('day').agg(F.sum('FARE').alias('Total')).with_column_renamed('day', 'On')
    """
    (row,) = evaluate(python(site, code), INPUTS).to_pylist()
    assert (row["On"].date(), row["On"].hour, row["Total"]) == (date(2016, 1, 10), 0, 2.5)


def test_snowpark_spells_columns_and_windows_its_own_way(site):
    code = """
        def transform(session, inputs):
            rank = F.row_number().over(Window.partition_by('Fare').order_by('Id'))
            rows = inputs[0].filter(F.col('Id').is_not_null()).select(rank.as_('n'))
            return rows.union_all(rows)
    """
    assert evaluate(python(site, code), INPUTS).to_pylist() == [{"n": 1}] * 2


@pytest.mark.parametrize(
    "imports",
    [
        "from nyc_flows.functions import col",
        "from snowflake.snowpark.functions import col",
        "import pyspark.sql.functions as f; col = f.col",
        "from pyspark.sql.functions import *",
    ],
)
def test_functions_come_from_any_of_the_usual_imports(site, imports):
    transform = python(site, f"{imports}\ndef transform(session, inputs): return inputs[0].select(col('Id'))")
    assert evaluate(transform, INPUTS).to_pylist() == [{"Id": 1}]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("r.collect()", "pandas transform"),
        ("r.count()", "count needs the rows"),
        ("r.to_pandas()", "needs the rows"),
        ("F.udf(str)", "engine: {type: spark}"),
        ("r.groupBy('Id').pivot('Fare')", "list of values"),
        ("session.read.csv('x')", "session.read"),
        ("session.table('other')", "not among this transform's inputs"),
        ("r.select('Fair')", "Did you mean 'Fare'"),
        ("r.filter('Fair > 1')", "Did you mean 'Fare'"),
        ("F.uper('Id')", "Did you mean 'upper'"),
        ("r.withColumn('x', 1)", "F.lit"),
        ("r.filter(r.Id > 0 and r.Fare > 0)", "&"),
        ("r.join(r.select('Id'), F.lit(True)).select('Id')", "More than one column"),
        ("r = r.withColumn('x', F.expr('no_such_function(Id)'))", "no_such_function"),
    ],
)
def test_a_mistake_is_explained_at_its_line(site, line, message):
    with pytest.raises(FlowsError) as caught:
        compile_on(returning(site, line, "return r.select('*')"), INPUTS)
    assert message.lower() in str(caught.value).lower()
    assert (caught.value.where.file.name, caught.value.where.line) == ("t.py", 3)


def test_the_result_must_be_a_frame_with_distinct_names(site):
    with pytest.raises(FlowsError, match="not NoneType"):
        compile_on(returning(site, "r.select('Id')"), INPUTS)
    with pytest.raises(FlowsError, match=r"t.py:3: More than one column is called 'Id'"):
        compile_on(returning(site, "return r.crossJoin(r)"), INPUTS)


def test_the_query_is_the_same_in_another_process_without_pyspark(site):
    transform = returning(
        site, "return r.join(r.select('Id', F.lit(1).alias('n')), 'Id').union(r.withColumn('n', r.Id))"
    )
    script = f"""
import sys, pathlib
sys.modules['pyspark'] = None
from nyc_flows.spec.load import load_project
from nyc_flows_tests.support.compiled import compile_on
print(compile_on(load_project(pathlib.Path({str(site.root)!r})).find('t'), {INPUTS!r}).sql)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.stdout == compile_on(transform, INPUTS).sql + "\n", printed.stderr


def test_a_long_chain_of_steps_compiles(site):
    transform = returning(site, "for n in range(60): r = r.withColumn('Id', r.Id + 1)", "return r.select('Id')")
    assert evaluate(transform, INPUTS).to_pylist() == [{"Id": 61}]
