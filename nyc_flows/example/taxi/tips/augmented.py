from sqlframe.base.dataframe import BaseDataFrame as DataFrame

from nyc_flows import functions as F


def transform(session: object, inputs: list[DataFrame]) -> DataFrame:
    """The day, riders, fare and tip of each paid ride in a green cab."""
    (cabs,) = inputs
    paid = cabs.where((F.col("cab_color") == "green") & (F.col("amount_fare") > 0))
    return paid.select(
        F.to_date("pickup_datetime").alias("day"),
        F.col("passenger_count").alias("riders"),
        F.col("amount_fare").alias("fare"),
        F.col("amount_tip").alias("tip"),
    )
