"""The flow as stock Dagster assets that pass pandas frames through the default IO manager, in one process."""

from pathlib import Path

import dagster as dg
import pandas as pd

MEASURES = [
    "passenger_count",
    "trip_distance",
    "payment_type",
    "fare_amount",
    "mta_tax",
    "improvement_surcharge",
    "tolls_amount",
    "tip_amount",
    "total_amount",
]


def read_trips(colour: str) -> pd.DataFrame:
    """All files of one colour of cab, with the column names that both colours share."""
    files = sorted(Path("source", colour).glob("*.csv"))
    trips = pd.concat([pd.read_csv(file, engine="pyarrow") for file in files], ignore_index=True)
    return trips.rename(columns=lambda name: name.lower().removeprefix("tpep_").removeprefix("lpep_"))


def clean(trips: pd.DataFrame, colour: str) -> pd.DataFrame:
    """The trips that went somewhere, in the columns that the flow keeps."""
    columns = ["vendorid", "ratecodeid", "pickup_datetime", "dropoff_datetime", *MEASURES]
    rides = trips.loc[trips["trip_distance"] > 0, columns]
    rides = rides.rename(columns={"vendorid": "vendor_id", "ratecodeid": "rate_code"})
    return rides.assign(cab_type=colour, pickup_date=rides["pickup_datetime"].dt.normalize())


@dg.asset
def yellow() -> pd.DataFrame:
    """The yellow cabs' trips, as they are in the files."""
    return read_trips("yellow")


@dg.asset
def green() -> pd.DataFrame:
    """The green cabs' trips, as they are in the files."""
    return read_trips("green")


@dg.asset
def weather() -> pd.DataFrame:
    """The weather of each day."""
    return pd.read_csv("source/weather.csv", parse_dates=["Date"]).rename(columns=str.lower)


@dg.asset
def wet_days(weather: pd.DataFrame) -> pd.DataFrame:
    """The days with any precipitation."""
    return weather.dropna(subset="precipitation").rename(columns={"date": "pickup_date"})


@dg.asset
def yellow_rides(yellow: pd.DataFrame) -> pd.DataFrame:
    """The cleaned yellow trips."""
    return clean(yellow, "yellow")


@dg.asset
def green_rides(green: pd.DataFrame) -> pd.DataFrame:
    """The cleaned green trips."""
    return clean(green, "green")


@dg.asset
def all_cabs(yellow_rides: pd.DataFrame, green_rides: pd.DataFrame) -> pd.DataFrame:
    """The rides of both colours, each once."""
    return pd.concat([yellow_rides, green_rides], ignore_index=True).drop_duplicates()


@dg.asset
def rainy_rides(all_cabs: pd.DataFrame, wet_days: pd.DataFrame) -> pd.DataFrame:
    """The rides of four or more passengers on rainy days."""
    groups = all_cabs[all_cabs["passenger_count"] >= 4]
    return groups.merge(wet_days[wet_days["weather"] == "Rainy"], on="pickup_date")


@dg.asset
def export(rainy_rides: pd.DataFrame) -> None:
    """Writes the result as one CSV file."""
    rainy_rides.to_csv("out/rainy_rides.csv", index=False)


if __name__ == "__main__":
    assets = [yellow, green, weather, wet_days, yellow_rides, green_rides, all_cabs, rainy_rides, export]
    dg.materialize(assets, resources={"io_manager": dg.FilesystemIOManager(base_dir="peer/storage")})
