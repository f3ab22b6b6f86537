"""Keys are followed in every language that compiles to a query, and on both engines."""

import pytest

from nyc_flows_tests.support.spark_tasks import LOCAL

READ = """
read:
  orders: {connection: src, prefix: orders/}
  customers: {connection: src, match: customers.csv}
"""
LATEST = """
SELECT customer, amount FROM (
    SELECT customer, amount, row_number() OVER (PARTITION BY customer ORDER BY id DESC) AS place FROM {{orders}}
) AS ranked WHERE place = 1
"""
NAMED = "SELECT o.id, c.name FROM {{orders}} AS o JOIN {{customers}} AS c ON o.customer = c.customer"
LATEST_IN_PYTHON = """
from {module} import Window, functions as F

def transform(session, inputs):
    place = F.row_number().over(Window.partitionBy("customer").orderBy(F.col("id").desc()))
    return inputs[0].withColumn("place", place).filter(F.col("place") == 1).select("customer", "amount")
"""
NAMED_IN_PYTHON = """
import {module}

def transform(session, inputs):
    orders, customers = inputs
    return orders.join(customers, "customer").select("id", "name")
"""


def write_customers(site, edited=None):
    rows = (f"{number},{'edited' if number == edited else 'plain'}\n" for number in range(40))
    site.write("src/customers.csv", "customer,name\n" + "".join(rows))


def assert_keys_are_followed(site):
    """Ten customers order in each of four months. Then one of them orders again, and one is renamed."""
    for month in range(4):
        rows = (f"{month * 100 + number},{month * 10 + number % 10},{number}\n" for number in range(20))
        site.write(f"src/orders/2016-0{month + 1}.csv", "id,customer,amount\n" + "".join(rows))
    write_customers(site)
    site.build()

    site.write("src/orders/2016-05.csv", "id,customer,amount\n900,3,77\n")
    latest = site.build()["f.latest"]
    assert (latest.strategy, latest.share) == ("by_key", pytest.approx(3 / 81))
    assert site.rows("latest") == [(number, 77 if number == 3 else 10 + number % 10) for number in range(40)]

    write_customers(site, edited=25)
    named = site.build()["f.named"]
    assert (named.strategy, named.share) == ("map", pytest.approx(20 / 81))
    assert site.rows("named", "SELECT id FROM t WHERE name = 'edited' ORDER BY id") == [(205,), (215,)]


@pytest.mark.parametrize("dialect", ["spark", "hive", "snowflake", "bigquery"])
def test_a_dialect(site, dialect):
    site.flow(f"dialect: {dialect}{READ}", latest=LATEST, named=NAMED)
    assert_keys_are_followed(site)


@pytest.mark.parametrize("module", ["pyspark.sql", "snowflake.snowpark"])
def test_dataframe_code(site, module):
    site.write("team/f/latest.py", LATEST_IN_PYTHON.format(module=module))
    site.write("team/f/named.py", NAMED_IN_PYTHON.format(module=module))
    site.flow(
        f"{READ}transform:\n  latest: {{python: latest.py, inputs: orders}}\n"
        "  named: {python: named.py, inputs: [orders, customers]}"
    )
    assert_keys_are_followed(site)


@pytest.mark.xdist_group("spark")
@pytest.mark.usefixtures("spark")
def test_the_spark_engine(site):
    transforms = f"transform:\n  latest: {{engine: {LOCAL}}}\n  named: {{engine: {LOCAL}}}"
    site.flow(f"dialect: spark{READ}{transforms}", latest=LATEST, named=NAMED)
    assert_keys_are_followed(site)
