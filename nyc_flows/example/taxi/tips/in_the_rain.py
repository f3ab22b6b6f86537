from sqlframe.base.dataframe import BaseDataFrame as DataFrame

from nyc_flows import functions as F


def transform(session: object, inputs: list[DataFrame]) -> DataFrame:
    """The rides on days with rain and no snow."""
    rides, weather = inputs
    rainy_days = weather.where((F.col("max_hourly_precipitation") > 0) & ~F.col("snow")).select("day")
    return rides.join(rainy_days, "day")
