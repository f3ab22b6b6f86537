"""Generated weather for Central Park in 2016: the same days in three layouts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from random import Random

GHCN_KEY = "files/noaa/ghcnd_central_park.csv"
GHCN_HEADER = '"STATION","NAME","DATE","AWND","PRCP","SNOW","SNWD","TMAX","TMIN"\n'

# January is wet on the days when it really was, so that real trips of that month can be joined to it.
_JANUARY_RAIN = (10, 16)
_JANUARY_SNOW = (17, 22, 23)


@dataclass(frozen=True)
class _Day:
    date: date
    high: int
    wind: int
    precipitation: float
    snowy: bool


def weather_files(random: Random) -> Iterator[tuple[str, str]]:
    """The key and text of a plain daily file, of NOAA's daily summaries and of its hourly readings."""
    days = [_day(random, date(2016, 1, 1) + timedelta(days=number)) for number in range(366)]
    yield "bucket/NYC-TAXI/weather/weather.csv", "Date,Weather,Precipitation\n" + "".join(map(_plain_row, days))
    yield GHCN_KEY, GHCN_HEADER + "".join(map(_ghcn_row, days))
    hours = (_hourly_row(random, day, hour) for day in days[:31] for hour in range(24))
    header = "WBAN,Date,Time,WeatherType,DryBulbFarenheit,WindSpeed,HourlyPrecip\n"
    yield "files/noaa/hourly/central_park_2016-01.csv", header + "".join(hours)


def _day(random: Random, day: date) -> _Day:
    # The usual high is 40 °F on 22 January, and 86 °F half a year later.
    season = math.cos((day.timetuple().tm_yday - 22) / 366 * math.tau)
    high = round(63 - 23 * season + random.gauss(0, 5))
    if day.month == 1:
        wet, snowy = day.day in _JANUARY_RAIN + _JANUARY_SNOW, day.day in _JANUARY_SNOW
    else:
        wet = random.random() < 0.3
        snowy = wet and high < 38
    precipitation = round(0.1 + random.expovariate(3), 2) if wet else 0
    return _Day(day, min(high, 32) if snowy else high, random.randint(2, 14), precipitation, snowy)


def _plain_row(day: _Day) -> str:
    if not day.precipitation:
        return f"{day.date},Dry,\n"
    return f"{day.date},{'Snowy' if day.snowy else 'Rainy'},{day.precipitation:.2f}\n"


def _ghcn_row(day: _Day) -> str:
    snow = round(day.precipitation * 10, 1) if day.snowy else 0.0
    station = ("USW00094728", "NY CITY CENTRAL PARK, NY US")
    fields = (*station, day.date, f"{day.wind:.2f}", f"{day.precipitation:.2f}", snow, snow, day.high, day.high - 14)
    return ",".join(f'"{field}"' for field in fields) + "\n"


def _hourly_row(random: Random, day: _Day, hour: int) -> str:
    """With NOAA's marks: M for missing, a final s for suspect, and T for a trace."""
    degrees = day.high - abs(hour - 15)
    temperature = random.choices((f"{degrees}", f"{degrees}s", "M"), (96, 2, 2))[0]
    if day.precipitation and 8 <= hour < 12:
        conditions = "SN" if day.snowy else "RA"
        inches = f"{day.precipitation / 4:.2f}"
    elif random.random() < 0.02:
        conditions, inches = "BR", "  T"
    else:
        conditions, inches = " ", " "
    wind = day.wind + random.randint(-2, 4)
    return f"94728,{day.date:%Y%m%d},{hour:02}51,{conditions},{temperature},{wind:2},{inches}\n"
