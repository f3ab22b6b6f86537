"""The same DataFrame code on real PySpark and through our compiler gives the same names and rows."""

from datetime import datetime
from decimal import Decimal

import pytest

from nyc_flows.engines.duck import Duck
from nyc_flows_tests.support.compiled import declare, evaluate

pytestmark = pytest.mark.xdist_group("spark")

INPUTS = {
    "rides": """
        SELECT id::BIGINT AS Id, zone::BIGINT AS Zone, fare::DOUBLE AS Fare, note AS "Trip Note", t::TIMESTAMP AS Pickup
        FROM (VALUES (1, 1, 10.5, 'a b', '2016-01-10 08:30:00'), (2, 1, 2.7, NULL, '2016-01-10 23:59:59'),
                     (3, 2, NULL, 'it''s', '2016-02-29 00:00:00'), (4, NULL, -7.25, '', NULL),
                     (5, 9, 10.5, 'a b', '2015-12-31 12:00:00')) AS _(id, zone, fare, note, t)""",
    "zones": """SELECT z::BIGINT AS Zone, n AS Name, f::DOUBLE AS Fare
                FROM (VALUES (1, 'Bronx', 1), (2, 'Queens', 2), (3, 'EWR', 3)) AS _(z, n, f)""",
}

IDIOMS = """
r.withColumn('Kind', F.lit("it's \\\\ {{zones}}")).withColumn('fare', r.Fare * 2).withColumn('x', F.col('ID') * 0.1)
r.select('Trip Note', F.upper('Trip Note').alias('Up.Per'), r['Id'] + 1, F.col('Fare').cast('int'), r.Id / 2)
r.filter((r.Fare > 0) & ~r.Id.isin(1, 9) | r['Trip Note'].isNull()).drop('Pickup', 'nothing')
r.where('`Trip Note` like "a%" and fare > 1').selectExpr('id', 'cast(fare as int) + 1 as Whole', 'zone * 1.5 z')
r.select(F.when(r.Fare > 5, 'high').when(r.Fare > 0, 'low').otherwise(None).alias('b'), F.round('Fare', 1).alias('r'))
r.withColumnRenamed('Fare', 'Price Paid').withColumnRenamed('nothing', 'x').toDF('a', 'B', 'c', 'd', 'e')
r.groupBy('Zone').agg(F.sum('Fare'), F.count('*'), F.countDistinct('Fare').alias('N')).filter(F.col('sum(Fare)') > 0)
r.groupBy(F.to_date('Pickup').alias('Day'), F.lit(7).alias('k')).count()
r.groupBy('Zone').agg({'Fare': 'max'}).union(r.groupBy('Zone').avg('Fare'))
r.rollup('Zone', 'Fare').count()
r.agg(F.max('Pickup').alias('last'), F.avg('Fare').alias('mean'))
r.groupBy('Fare').pivot('Zone', [1, 2]).agg(F.count('Id').alias('n'), F.sum('Id').alias('s'))
r.join(z.drop('Fare'), 'Zone', 'left')
r.join(z.drop('Fare'), ['Zone'], 'full')
r.join(z, 'Zone', 'right').select('Zone', z.Fare, r.Id, r.Zone.alias('Left'))
r.join(z, r.Zone == z.Zone).drop(z.Zone).drop(r.Fare)
r.join(F.broadcast(z), [r.Zone == z.Zone, r.Fare > z.Fare]).select(r['*'], z.Name)
r.join(z, 'Zone', 'left_anti').union(r.join(z, 'Zone', 'semi'))
r.alias('a').join(r.alias('b'), F.expr('a.Id = b.Id + 1')).select('a.*', F.col('b.Fare').alias('Before'))
r.join(r.groupBy('Zone').agg(F.max('Fare').alias('top')), 'Zone').filter('Fare = top')
r.select('Id').crossJoin(z.select('Name'))
r.withColumn('n', F.row_number().over(Window.partitionBy('Zone').orderBy(F.desc('Fare')))).filter('n = 1')
r.select(F.lag('Fare', 1, 0.5).over(Window.orderBy('Zone', 'Id')).alias('a'), 'Id')
r.select(F.sum('Id').over(Window.partitionBy(F.year('Pickup')).orderBy('Id').rowsBetween(-1, 0)).alias('s'))
r.orderBy('Fare', 'Id').limit(2).withColumn('n', F.count('*').over(Window.partitionBy()))
r.orderBy(['Fare', 'Id'], ascending=[False, True]).select('Id').limit(3).filter('Id > 1')
r.select('Fare').distinct().cache().repartition(2).union(r.dropDuplicates(['Fare']).select('Fare'))
r.orderBy(F.desc('Id')).select('Zone', 'Fare').filter('Id > 0').toDF('z', 'f').dropDuplicates(['z'])
r.orderBy(F.desc('Id')).dropDuplicates(['Fare'])
r.select('Id').filter(r.Fare > 0).orderBy(F.desc('Pickup')).limit(2)
r.select('Id', F.posexplode(F.split('Trip Note', ' ')), r['Trip Note'].try_cast('int').alias('n'))
r.selectExpr('Id', "stack(2, 'z', Zone, 'i', Id) as (k, v)")
session.range(3).union(session.createDataFrame([], 'id long'))
r.unionByName(z, allowMissingColumns=True)
r.select('Zone').subtract(z.select('Zone')).union(r.select('Zone').exceptAll(z.select('Zone')))
r.fillna(0.9).fillna('none')
r.na.fill({'Zone': 7}).dropna(subset=['Fare']).replace('a b', 'c').dropna(thresh=5)
z.unpivot('Name', ['Zone', 'Fare'], 'what', 'value')
r.select(F.date_format('Pickup', 'yyyy-M-d HH:mm').alias('a'), F.date_trunc('month', 'Pickup').alias('b'))
r.select(F.dayofweek('Pickup').alias('a'), F.unix_timestamp('Pickup').alias('b'), F.date_add('Pickup', 1).alias('c'))
r.select(F.to_timestamp(F.lit('1/2/2016 3:04'), 'M/d/yyyy H:mm').alias('a'), F.hour('Pickup').alias('h'))
r.select(F.concat_ws('-', 'Id', 'Trip Note').alias('a'), F.regexp_replace('Trip Note', r'\\s', '_').alias('b'))
r.select(F.substring('Trip Note', 2, 2).alias('a'), F.split('Trip Note', ' ')[0].alias('b'))
r.select(F.timestamp_seconds('Fare').alias('a'), F.ceil('Fare').alias('b'), F.log10('Id').alias('c'))
r.select(F.from_utc_timestamp('Pickup', 'America/New_York').alias('a'), F.lpad('Id', 3, '0').alias('b'))
r.select(F.transform(F.array('Id', 'Zone'), lambda x: x + r.Id).alias('a'), F.create_map('Id', 'Fare')[1].alias('b'))
r.select('Id', F.first('Fare', ignorenulls=True).over(Window.orderBy('Id').rowsBetween(0, 1)).alias('a'))
r.groupBy('Zone').agg(F.percentile('Fare', 0.5).alias('a'), F.sort_array(F.collect_list('Fare')).alias('b'))
r.select('Id', F.explode(F.split('Trip Note', ' ')).alias('word'))
r.select(F.struct('Id', 'Fare').alias('s')).select('s.Fare', F.coalesce('s.Fare', F.lit(-1.5)).alias('c'))
r.join(session.createDataFrame([(1, 'one'), (2, None)], ['Id', 'Word']), 'Id').select('Id', 'Word')
z.createOrReplaceTempView('v') or session.sql('select v.Name, Zone * 2 as Twice from v').filter('twice > 2')
""".strip().splitlines()


@pytest.fixture(scope="module")
def frames(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    with Duck().connect() as connection:
        for name, sql in INPUTS.items():
            connection.sql(sql).write_parquet(str(folder / name))
    return [spark.read.parquet(str(folder / name)).localCheckpoint() for name in INPUTS]


def comparable(table):
    def plain(value):
        if isinstance(value, datetime):
            return value.replace(tzinfo=None)
        return value.normalize() if isinstance(value, Decimal) else value

    return table.column_names, sorted(repr([plain(value) for value in row.values()]) for row in table.to_pylist())


@pytest.mark.parametrize("idiom", IDIOMS)
def test_an_idiom_means_what_it_means_in_pyspark(site, spark, frames, idiom):
    code = f"""
from pyspark.sql import Window, functions as F
def transform(session, inputs):
    r, z = inputs
    return {idiom}
"""
    site.write("team/f/t.py", code)
    ours = evaluate(declare(site, "python: t.py\ninputs: [rides, zones]", INPUTS), INPUTS)
    scope = {}
    exec(code, scope)
    assert comparable(ours) == comparable(scope["transform"](spark, frames).toArrow())
