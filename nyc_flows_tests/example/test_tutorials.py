"""The code of Ascend's, Data Fusion's and Infoworks' tutorials, read from where they are kept, runs unchanged."""

import json
from decimal import Decimal

import duckdb
import pytest

QUERY = r"^((?:SELECT|FROM)\s(?:(?!^\d+\. ?[A-Z]).)+)"
RAINY_DAY_TRANSFORMS = (
    "Weather_transform",
    "Yellow_Cabs_transform",
    "Green_Cabs_transform",
    "All_Cabs_transform",
    "Rainy_Days_transform",
)


@pytest.fixture
def lab(site, shared):
    """A site that reads the real files where they are, and has a warehouse."""
    site.write(
        "project.yaml",
        f"""
        store: store
        connections:
          data: {{type: folder, path: "{shared / "data"}"}}
          src: {{type: folder, path: src}}
          out: {{type: folder, path: out, access: read_write}}
          warehouse: {{type: duckdb, path: warehouse.duckdb, access: read_write}}
        """,
    )
    return site


def test_the_rainy_day_flow_on_dagster_from_and_to_s3(site, taxi_bucket, tutorial, assert_rainy_rides):
    site.write("project.yaml", f"store: store\nconnections:\n  s3: {taxi_bucket.connection()}")
    site.flow(
        """
        dialect: spark
        read:
          Weather: {connection: s3, match: NYC-TAXI/weather/weather.csv}
          Yellow_Cabs: {connection: s3, regex: NYC-TAXI/yellow_cab/2016-01/.*.csv, mode: permissive}
          Green_Cabs: {connection: s3, regex: NYC-TAXI/green_cab/2016-01/.*.csv, mode: permissive}
        write:
          export: {input: Rainy_Days_transform, connection: s3, prefix: rides, suffix: .csv, header: true}
        feed:
          rides: {input: Rainy_Days_transform, access: all}
        """,
        **dict(zip(RAINY_DAY_TRANSFORMS, tutorial("000", QUERY), strict=True)),
    )
    result = site.command(
        *("asset", "materialize", "-m", "nyc_flows.definitions", "--select", "*", "--partition", "all"),
        program="dagster",
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert_rainy_rides(site.root / "store/f", RAINY_DAY_TRANSFORMS, taxi_bucket, "rides/")

    again = site.build()
    assert [again[f"f.{name}"].strategy for name in RAINY_DAY_TRANSFORMS] == ["map"] * 3 + ["by_month"] * 2
    assert not any(outcome.computed for outcome in again.values())


def test_the_taxi_domain_in_each_dialect(lab, tutorial):
    dialects = ("snowflake", "databricks", "bigquery")
    unions = tutorial("001", r"^SELECT\nVendorID.+?\{\{YELLOW_CABS\}\}")
    controls = tutorial("001", r"^SELECT \*,.+? AS p$")
    for dialect, union, control in zip(dialects, unions, controls, strict=True):
        # Two of the variants know each file's last column by a name that ends in an underscore.
        end = "" if dialect == "bigquery" else "_"
        lab.flow(
            f"""
            dialect: {dialect}
            read:
              GREEN_CABS:
                connection: data
                regex: bucket/NYC-TAXI/green_cab/2016-0[1-3]/.*.csv
                rename: {{Trip_type: Trip_type{end}}}
              YELLOW_CABS:
                connection: data
                prefix: bucket/NYC-TAXI/yellow_cab/2016-01/
                mode: permissive
                rename: {{total_amount: Total_amount{end}}}
            feed:
              MESH_DOMAIN_TAXI_DATA: {{input: CONTROL_CAB_DATA, access: all}}
            """,
            at=f"taxi/{dialect}",
            ALL_CAB_DATA=union,
            CONTROL_CAB_DATA=control,
        )
    lab.build()

    totals = "SELECT cab_color, count(*), count(DISTINCT ride_date), round(sum(amount_total), 2) FROM t GROUP BY 1"
    for feed in (f"{dialect}.MESH_DOMAIN_TAXI_DATA" for dialect in dialects):
        assert len(lab.content(feed).columns) == 23
        assert sorted(lab.rows(feed, totals)) == [("green", 50_008, 33, 718_543.13), ("yellow", 50_000, 31, 784_216.30)]


def test_the_snowpark_transform_and_the_tip_table(lab, tutorial, tips_by_riders):
    # The page lost the code's indentation and imports, and curled its quotes.
    (code,) = tutorial("002", r"^def transform.+?\)\)\)$")
    code = code.replace("\n\n", "\n    ").translate(str.maketrans("\u2018\u2019", "''"))
    imports = "from __future__ import annotations\nfrom nyc_flows import functions as F\n"
    lab.write("taxi/tips/augment.py", imports + code + "\n")
    lab.flow(
        """
        read:
          raw: {connection: data, glob: bucket/NYC-TAXI/weather/*.csv}
        feed:
          days: {input: raw, access: [taxi]}
        """,
        at="weather/sky",
    )
    lab.flow(
        """
        dialect: snowflake
        read:
          CLEAN_GREEN_CAB:
            connection: data
            prefix: bucket/NYC-TAXI/green_cab/2016-01/
            rename: {lpep_pickup_datetime: PICKUP_DATETIME}
        subscribe:
          weather: sky.days
        transform:
          augmented: {python: augment.py, inputs: [CLEAN_GREEN_CAB]}
        """,
        at="taxi/tips",
        by_riders="""
            SELECT passenger_count, count(*) AS rides, round(100 * sum(tip_amount) / sum(fare_amount), 2) AS percent
            FROM {{augmented}} JOIN {{weather}} AS w ON w.date = pickup_date
            WHERE w.weather = 'Rainy' AND fare_amount > 0 AND cab_type = 'Super Green'
            GROUP BY passenger_count
            """,
    )
    assert lab.build("tips")["tips.augmented"].strategy == "map"
    assert lab.rows("tips.by_riders") == tips_by_riders


def test_the_data_fusion_pipeline(lab, tutorial, shared):
    (condition,) = tutorial("003", r"Custom condition and input (\S+)")
    with duckdb.connect(lab.root / "warehouse.duckdb") as warehouse:
        zones = warehouse.read_csv(shared / "data/tlc/taxi_zone_lookup.csv", all_varchar=True)
        warehouse.execute("CREATE SCHEMA trips")
        zones.select("LocationID AS zone_id, Zone AS zone_name, Borough AS borough").create("trips.zone_id_mapping")
    lab.flow(f"""
        read:
          trips: {{connection: data, glob: tlc/exports/bigquery_*.csv}}
          zones: {{connection: warehouse, table: trips.zone_id_mapping}}
        transform:
          Wrangler:
            input: trips
            wrangle: |
              set-type :trip_distance float
              set-type :total_amount float
              set-type :pickup_location_id string
              filter-rows-on condition-false trip_distance {condition}
              drop extra
          Joiner:
            join: {{left: Wrangler, right: zones, type: inner, keys: {{pickup_location_id: zone_id}}}}
            drop: [zone_id, pickup_location_id]
        write:
          bq_insert: {{input: Joiner, connection: warehouse, table: trips.trips_pickup_name}}
        """)
    lab.build()

    with duckdb.connect(lab.root / "warehouse.duckdb", read_only=True) as warehouse:
        named = warehouse.table("trips.trips_pickup_name")
        assert named.shape == (9933, 17)
        zones = named.aggregate("zone_name, count(*) AS n").order("n DESC").fetchall()
        assert zones[0] == ("Upper East Side North", 398)


def test_the_infoworks_pipeline(lab, tutorial):
    order_date, weather_date, amount = map(json.dumps, tutorial("004", r"^cast\([^\n]+"))
    lab.write("src/weather.csv", "ts,city,temperature\n1996-07-04 23:30:00,Reims,18\n1996-07-04 12:00:00,Bern,21\n")
    lab.flow(f"""
        dialect: hive
        read:
          Orders: {{connection: data, match: northwind/orders.csv, null_values: "NULL"}}
          Order_Details: {{connection: data, match: northwind/order_details.csv}}
          Weather: {{connection: src, match: weather.csv}}
        transform:
          StandardizedOrderDate: {{input: Orders, derive: {{FmtOrderDate: {order_date}}}}}
          StandardizedWeatherDate: {{input: Weather, derive: {{FmtWeatherDate: {weather_date}}}}}
          JoinOrdersWeather:
            join:
              left: StandardizedOrderDate
              right: StandardizedWeatherDate
              type: left
              keys: {{FmtOrderDate: FmtWeatherDate, shipcity: city}}
          JoinOrderDetailsOrders:
            join: {{left: Order_Details, right: JoinOrdersWeather, type: inner, keys: {{ORDERID: orderid}}}}
          DeriveMetrics: {{input: JoinOrderDetailsOrders, derive: {{TotalAmt: {amount}}}}}
          NumOrdersByShipCity:
            input: DeriveMetrics
            group_by: SHIPCITY
            aggregate: {{NumOrders: count(distinct ORDERID)}}
        write:
          SalesTarget: {{input: DeriveMetrics, connection: out, prefix: s, format: parquet, partition_by: SHIPREGION}}
          OrdersByShipCity: {{input: NumOrdersByShipCity, connection: warehouse, table: sales.orders_by_shipcity}}
        """)
    lab.build()

    with duckdb.connect(lab.root / "warehouse.duckdb", read_only=True) as warehouse:
        target = warehouse.read_parquet(str(lab.root / "out/s/*/*.parquet"), hive_partitioning=True)
        assert target.aggregate("count(*), sum(TotalAmt)").fetchall() == [(2155, Decimal("1354458.59"))]
        assert target.filter("temperature IS NOT NULL").select("orderID, temperature").fetchall() == [(10248, 18)] * 3
        cities = warehouse.table("sales.orders_by_shipcity").order("NumOrders DESC").fetchall()
        assert (len(cities), cities[0]) == (70, ("Rio de Janeiro", 34))
