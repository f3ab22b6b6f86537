"""A generated sales database with Northwind's main columns, and weather for some of the cities that it ships to."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from nyc_flows.engines.duck import Duck
from nyc_flows.spec.connections import DuckDBConnection

_CITIES = (
    ("Boise", "ID", "USA"),
    ("Graz", None, "Austria"),
    ("London", None, "UK"),
    ("Montréal", "Québec", "Canada"),
    ("München", None, "Germany"),
    ("Rio de Janeiro", "RJ", "Brazil"),
    ("Seattle", "WA", "USA"),
)
_DAYS = [datetime(1996, 7, 4) + timedelta(days=number) for number in range(60)]
_ORDER_IDS = range(10248, 10368)


def city_weather_files(random: Random) -> Iterator[tuple[str, str]]:
    """Daily weather for all cities but two, so that a join has rows with no match."""
    rows = (
        f"{day.replace(hour=12)},{city},{random.gauss(21, 5):.1f},{random.choice(('clear', 'cloudy', 'rain'))}\n"
        for day in _DAYS
        for city, _, _ in _CITIES[2:]
    )
    yield "files/city_weather.csv", "ts,city,temperature,sky\n" + "".join(rows)


def write_database(random: Random, path: Path) -> None:
    """Makes a DuckDB file with the tables orders and order_details."""
    import pyarrow as pa

    from nyc_flows.connections.databases import duckdb_file

    orders = [_order(random, order_id) for order_id in _ORDER_IDS]
    details = [line for order_id in _ORDER_IDS for line in _lines(random, order_id)]
    connection = DuckDBConnection(type="duckdb", path=path, access="write")
    with duckdb_file.transaction(connection, Duck(), write=True) as database:
        database.from_arrow(pa.Table.from_pylist(orders)).create("orders")
        database.from_arrow(pa.Table.from_pylist(details)).create("order_details")
        database.commit()


def _order(random: Random, order_id: int) -> dict[str, object]:
    city, region, country = random.choice(_CITIES)
    return {
        "orderID": order_id,
        "customerID": f"C{random.randrange(40):04}",
        "orderDate": random.choice(_DAYS),
        "freight": round(random.uniform(1, 150), 2),
        "shipCity": city,
        "shipRegion": region,
        "shipCountry": country,
    }


def _lines(random: Random, order_id: int) -> Iterator[dict[str, object]]:
    for product in random.sample(range(1, 78), random.randint(1, 4)):
        yield {
            "orderID": order_id,
            "productID": product,
            "unitPrice": round(4 + product * 0.55, 2),
            "quantity": random.randint(1, 40),
            "discount": random.choice((0.0, 0.0, 0.05, 0.1)),
        }
