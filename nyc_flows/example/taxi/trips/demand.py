import pandas as pd


def transform(inputs: list[pd.DataFrame]) -> pd.DataFrame:
    """The usual number is the median of the same weekday, over the four weeks before and after."""
    days = inputs[0].sort_values("day")
    weekdays = days.groupby(["cab_type", pd.to_datetime(days["day"]).dt.day_of_week])["trips"]
    usual = weekdays.transform(lambda trips: trips.rolling(9, center=True, min_periods=1).median())
    return days[["day", "cab_type", "precipitation", "snowfall", "trips"]].assign(
        usual_trips=usual, percent_of_usual=(100 * days["trips"] / usual).round(1)
    )
