"""The headers and line ends of the trip files that TLC has published over the years."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class TripFileLayout:
    """How one era's CSV files are written."""

    header: str
    after_header: str = "\r\n"
    after_row: str = "\r\n"

    @property
    def fields(self) -> list[str]:
        """The header's names, in the one spelling that generated trips use."""
        return [name.strip().lower().removeprefix("tpep_").removeprefix("lpep_") for name in self.header.split(",")]

    def render(self, trips: Iterable[Mapping[str, object]]) -> str:
        """A whole file with these trips."""
        fields = self.fields
        rows = (",".join(str(trip.get(field, "")) for field in fields) + self.after_row for trip in trips)
        return self.header + self.after_header + "".join(rows)


_LF_THEN_BLANK_LINE = "\n\r\n"
_MORE_COMMAS_THAN_NAMES = ",,\r\n"

YELLOW_WITH_COORDINATES = TripFileLayout(
    "VendorID,tpep_pickup_datetime,tpep_dropoff_datetime,passenger_count,trip_distance,pickup_longitude,"
    "pickup_latitude,RatecodeID,store_and_fwd_flag,dropoff_longitude,dropoff_latitude,payment_type,fare_amount,"
    "extra,mta_tax,tip_amount,tolls_amount,improvement_surcharge,total_amount"
)
GREEN_WITH_COORDINATES = TripFileLayout(
    "VendorID,lpep_pickup_datetime,Lpep_dropoff_datetime,Store_and_fwd_flag,RateCodeID,Pickup_longitude,"
    "Pickup_latitude,Dropoff_longitude,Dropoff_latitude,Passenger_count,Trip_distance,Fare_amount,Extra,MTA_tax,"
    "Tip_amount,Tolls_amount,Ehail_fee,improvement_surcharge,Total_amount,Payment_type,Trip_type ",
    after_header=_LF_THEN_BLANK_LINE,
)
YELLOW_WITH_ZONES = TripFileLayout(
    "VendorID,tpep_pickup_datetime,tpep_dropoff_datetime,passenger_count,trip_distance,RatecodeID,"
    "store_and_fwd_flag,PULocationID,DOLocationID,payment_type,fare_amount,extra,mta_tax,tip_amount,tolls_amount,"
    "improvement_surcharge,total_amount",
    after_row=_MORE_COMMAS_THAN_NAMES,
)
GREEN_WITH_ZONES = TripFileLayout(
    "VendorID,lpep_pickup_datetime,lpep_dropoff_datetime,store_and_fwd_flag,RatecodeID,PULocationID,DOLocationID,"
    "passenger_count,trip_distance,fare_amount,extra,mta_tax,tip_amount,tolls_amount,ehail_fee,"
    "improvement_surcharge,total_amount,payment_type,trip_type",
    after_header=_LF_THEN_BLANK_LINE,
    after_row=_MORE_COMMAS_THAN_NAMES,
)
BIGQUERY_EXPORT = TripFileLayout(
    "vendor_id,pickup_datetime,dropoff_datetime,passenger_count,trip_distance,rate_code,store_and_fwd_flag,"
    "payment_type,fare_amount,extra,mta_tax,tip_amount,tolls_amount,imp_surcharge,total_amount,pickup_location_id,"
    "dropoff_location_id"
)
