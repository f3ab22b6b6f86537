from sqlframe.base.dataframe import BaseDataFrame as DataFrame

from nyc_flows import functions as F


def transform(session: object, inputs: list[DataFrame]) -> DataFrame:
    """Tips as a percentage of fares, for each number of riders."""
    (rides,) = inputs
    return rides.groupBy("riders").agg(
        F.count("*").alias("rides"),
        F.round(100 * F.sum("tip") / F.sum("fare"), 2).alias("tip_percent"),
    )
