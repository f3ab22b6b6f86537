"""Generated cab trips, and the taxi zones that they begin and end in."""

import calendar
from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random
from typing import Any, NamedTuple

from nyc_flows.example.samples import layouts

Trip = dict[str, Any]

_ZONES = {
    7: ("Queens", "Astoria", "Boro Zone"),
    41: ("Manhattan", "Central Harlem", "Boro Zone"),
    132: ("Queens", "JFK Airport", "Airports"),
    161: ("Manhattan", "Midtown Center", "Yellow Zone"),
    181: ("Brooklyn", "Park Slope", "Boro Zone"),
    236: ("Manhattan", "Upper East Side North", "Yellow Zone"),
    247: ("Bronx", "West Concourse", "Boro Zone"),
}
_RIDERS = (1, 1, 1, 1, 1, 1, 2, 2, 3, 4, 5, 6)


class _CabColour(NamedTuple):
    name: str
    trips_a_month: int
    with_coordinates: layouts.TripFileLayout
    with_zones: layouts.TripFileLayout


_COLOURS = (
    _CabColour("yellow", 1500, layouts.YELLOW_WITH_COORDINATES, layouts.YELLOW_WITH_ZONES),
    _CabColour("green", 900, layouts.GREEN_WITH_COORDINATES, layouts.GREEN_WITH_ZONES),
)


def bucket_files(random: Random) -> Iterator[tuple[str, str]]:
    """The trips of January 2016, and a few of February, which a pattern for January must leave out."""
    for colour in _COLOURS:
        for month, count in (("2016-01", colour.trips_a_month), ("2016-02", 50)):
            key = f"bucket/NYC-TAXI/{colour.name}_cab/{month}/{colour.name}_tripdata_{month}.csv"
            yield key, colour.with_coordinates.render(_month(random, month, count))


def history_files(random: Random) -> Iterator[tuple[str, str | bytes]]:
    """Three months of trips in three forms: CSV with coordinates, CSV with zones, and Parquet."""
    for colour in _COLOURS:
        stem, count = f"trip-data/{colour.name}_tripdata", colour.trips_a_month
        yield f"{stem}_2016-06.csv", colour.with_coordinates.render(_month(random, "2016-06", count))
        yield f"{stem}_2016-07.csv", colour.with_zones.render(_month(random, "2016-07", count))
        yield f"{stem}_2016-08.parquet", _parquet(colour.with_zones, _month(random, "2016-08", count))


def zone_files(random: Random) -> Iterator[tuple[str, str]]:
    """The zone lookup, and trips with zones as a warehouse exports them."""
    zones = "".join(f'{zone},"{borough}","{name}","{kind}"\r\n' for zone, (borough, name, kind) in _ZONES.items())
    yield "files/tlc/taxi_zone_lookup.csv", f'"LocationID","Borough","Zone","service_zone"\r\n{zones}'
    trips = map(_as_exported, _month(random, "2018-03", 500))
    yield "files/tlc/bigquery_yellow_2018.csv", layouts.BIGQUERY_EXPORT.render(trips)


def _month(random: Random, month: str, count: int) -> list[Trip]:
    first = datetime.strptime(month, "%Y-%m")
    seconds = calendar.monthrange(first.year, first.month)[1] * 86400
    pickups = sorted(first + timedelta(seconds=random.randrange(seconds)) for _ in range(count))
    trips = [_trip(random, pickup) for pickup in pickups]
    # Real months hold repeated rows, and trips by meters that have lost the time.
    return [*trips, *random.sample(trips, 2), _trip(random, datetime(2009, 1, 1, 0, 3))]


def _trip(random: Random, pickup: datetime) -> Trip:
    miles = 0 if random.random() < 0.01 else round(random.lognormvariate(0.6, 0.7), 2)
    return {
        "vendorid": random.choice((1, 2)),
        "pickup_datetime": pickup,
        "dropoff_datetime": pickup + timedelta(seconds=round(60 + miles * random.uniform(180, 420))),
        "passenger_count": random.choice(_RIDERS),
        "trip_distance": miles,
        "ratecodeid": 1,
        "trip_type": 1,
        "store_and_fwd_flag": "N",
        "pulocationid": random.choice(tuple(_ZONES)),
        "dolocationid": random.choice(tuple(_ZONES)),
        **{f"{end}_longitude": round(random.gauss(-73.97, 0.03), 6) for end in ("pickup", "dropoff")},
        **{f"{end}_latitude": round(random.gauss(40.75, 0.03), 6) for end in ("pickup", "dropoff")},
        **_bill(random, miles),
    }


def _bill(random: Random, miles: float) -> Trip:
    fare = 2.5 + round(miles * 6) / 2
    by_card = random.random() < 0.6
    amounts = {
        "fare_amount": fare,
        "extra": random.choice((0, 0.5, 1)),
        "mta_tax": 0.5,
        "improvement_surcharge": 0.3,
        "tolls_amount": 5.54 if miles > 7 else 0,
        "tip_amount": round(fare * random.uniform(0.1, 0.3), 2) if by_card else 0,
    }
    return {**amounts, "total_amount": round(sum(amounts.values()), 2), "payment_type": 1 if by_card else 2}


def _as_exported(trip: Trip) -> Trip:
    return trip | {
        "vendor_id": trip["vendorid"],
        "pickup_datetime": trip["pickup_datetime"].isoformat(),
        "dropoff_datetime": trip["dropoff_datetime"].isoformat(),
        "rate_code": trip["ratecodeid"],
        "imp_surcharge": trip["improvement_surcharge"],
        "pickup_location_id": trip["pulocationid"],
        "dropoff_location_id": trip["dolocationid"],
    }


def _parquet(layout: layouts.TripFileLayout, trips: list[Trip]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = [[trip.get(field) for trip in trips] for field in layout.fields]
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns, names=layout.header.split(",")), sink)
    return sink.getvalue().to_pybytes()
