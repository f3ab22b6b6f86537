"""The sales flow on Northwind, from and to a real PostgreSQL server."""

from decimal import Decimal

import pytest

from nyc_flows_tests.support.postgres import connect, execute

NORTHWIND = """
CREATE TABLE orders (
    orderid integer PRIMARY KEY, customerid text, employeeid integer, orderdate timestamp, requireddate timestamp,
    shippeddate timestamp, shipvia integer, freight numeric(10, 2), shipname text, shipaddress text, shipcity text,
    shipregion text, shippostalcode text, shipcountry text
);
CREATE TABLE order_details (
    orderid integer, productid integer, unitprice numeric(10, 2), quantity smallint, discount real
)
"""
TOTALS = 'SELECT count(*), sum("TotalAmt") FROM sales.sales_target'
CITIES = 'SELECT shipcity, "NumOrders" FROM sales.orders_by_shipcity ORDER BY 2 DESC, 1'


@pytest.fixture
def northwind(postgres, shared, monkeypatch):
    execute(postgres, NORTHWIND)
    with connect(postgres) as connection:
        for table in ("orders", "order_details"):
            with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER, NULL 'NULL')") as copy:
                copy.write((shared / f"data/northwind/{table}.csv").read_bytes())
    monkeypatch.setenv("NYC_FLOWS_SALES_DB", postgres)
    monkeypatch.setenv("NYC_FLOWS_WAREHOUSE", postgres)
    return postgres


def test_the_warehouse_follows_the_sales_database_and_survives_a_failed_write(example, northwind):
    targets = ("orders.sales_target", "orders.orders_by_shipcity")
    example.build(*targets)
    assert execute(northwind, TOTALS) == [(2155, Decimal("1354458.59"))]
    cities = execute(northwind, CITIES)
    assert (len(cities), cities[0]) == (70, ("Rio de Janeiro", 34))
    assert not any(outcome.changed for outcome in example.build(*targets).values())

    # Order 10248 has 12 of product 11 at 14.00. Order 10250, for Rio de Janeiro, has three lines worth 1,813.00.
    execute(northwind, "UPDATE order_details SET quantity = 22 WHERE orderid = 10248 AND productid = 11")
    execute(northwind, "DELETE FROM orders WHERE orderid = 10250")
    example.build(*targets)
    assert execute(northwind, TOTALS) == [(2152, Decimal("1354458.59") + 140 - 1813)]
    assert ("Rio de Janeiro", 33) in execute(northwind, CITIES)

    everything = "SELECT * FROM sales.sales_target ORDER BY orderid, productid"
    before = execute(northwind, everything)
    execute(northwind, "ALTER TABLE sales.sales_target ADD CONSTRAINT modest CHECK (quantity < 1000)")
    execute(northwind, "DELETE FROM order_details WHERE orderid = 10249")
    execute(northwind, "UPDATE order_details SET quantity = CASE orderid WHEN 10660 THEN 5000 ELSE quantity + 1 END")
    failed = example.run(*targets)["orders.sales_target"]
    assert failed.state == "error" and "modest" in failed.error
    assert execute(northwind, everything) == before

    execute(northwind, "ALTER TABLE sales.sales_target DROP CONSTRAINT modest")
    example.build(*targets)
    source = "SELECT count(*), sum(unitprice * quantity) FROM order_details JOIN orders USING (orderid)"
    assert execute(northwind, TOTALS) == execute(northwind, source)
