"""Generates four years of events and the users that they belong to, and keeps them for the next run."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby
from pathlib import Path

import duckdb

from benchmarks.cache import cache_folder, cached

FIRST_DAY = date(2022, 1, 1)
NEW_DAY = date(2025, 12, 31)
"""The day after the history. It ends a month, a quarter and a year, which is the dearest case for those periods."""

_DAYS = (NEW_DAY - FIRST_DAY).days
_EVENTS_OF_A_TOUCHED_KEY = 4
# Events happen from 06:00 to midnight. A filter on the clock can then cut in the gap, where seconds make no difference.
_MICROSECONDS_A_DAY = 18 * 3600 * 1_000_000

# `draws` has the columns event_id, user_id, day and part_of_day. No two events have the same time.
_EVENTS = f"""
SELECT
    event_id,
    CAST(user_id AS BIGINT) AS user_id,
    day + INTERVAL 6 HOURS + to_microseconds(CAST(part_of_day * {_MICROSECONDS_A_DAY} AS BIGINT)) AS ts,
    ['view', 'view', 'view', 'search', 'cart', 'purchase'][CAST(hash(event_id, 'kind') % 6 + 1 AS INTEGER)] AS kind,
    CAST(hash(event_id, 'product') % 1000 AS INTEGER) AS product_id,
    CAST(hash(event_id, 'amount') % 50000 / 100 AS DECIMAL(9, 2)) AS amount
FROM draws
"""

# `draws` has the columns user_id and seed.
_USERS = """
SELECT
    user_id,
    'user ' || user_id AS name,
    'country ' || hash(user_id, seed, 'country') % 50 AS country,
    ['free', 'pro'][CAST(hash(user_id, seed, 'plan') % 2 + 1 AS INTEGER)] AS plan,
    DATE '1930-01-01' + CAST(hash(user_id, seed, 'birth') % 29220 AS INTEGER) AS birth_date
FROM draws
"""


@dataclass(frozen=True)
class Events:
    """At scale 1, 10M events of 2M keys drawn at random, and 2M users. One key in a hundred has no user."""

    scale: float

    @property
    def rows(self) -> int:
        """The number of events in the history."""
        return max(5 * _DAYS, round(10_000_000 * self.scale))

    @property
    def keys(self) -> int:
        """The number of values from which an event's `user_id` is drawn, and of users."""
        return self.rows // 5

    def history(self) -> list[Path]:
        """A file for each month, up to the day before NEW_DAY."""
        return sorted(self._cached("history", self._write_history).iterdir())

    def day(self, number: int = 0) -> Path:
        """The file of a day that touches 0.1% of the keys at random. Day 0 is NEW_DAY."""
        touched = f"FROM range({self.keys}) AS _(user_id) ORDER BY hash(user_id, {number}) LIMIT {self.keys // 1000}"
        return self._day_file(f"day-{number}", number, f"FROM ({touched}), range({_EVENTS_OF_A_TOUCHED_KEY})")

    def day_of_every_key(self) -> Path:
        """The file of the day after NEW_DAY, with one event for each key."""
        return self._day_file("every-key", 1, f"FROM range({self.keys}) AS _(user_id)")

    def users(self) -> Path:
        """The dimension, in one file."""
        return self._users_file("users", seed=0)

    def users_with_one_edit(self) -> Path:
        """The dimension, in which the user of one event has another country and plan."""
        with duckdb.connect() as connection:
            first_month = connection.read_parquet(str(self.history()[0]))
            ((user,),) = first_month.filter(f"user_id >= {self._first_user}").min("user_id").fetchall()
        edit = f"""
            SELECT * REPLACE (
                if(user_id = {user}, 'elsewhere', country) AS country,
                if(user_id = {user}, if(plan = 'pro', 'free', 'pro'), plan) AS plan
            ) FROM ({_USERS})
        """
        return self._users_file("users-edited", seed=0, query=edit)

    def other_users(self) -> Path:
        """A dimension with the same keys, whose countries, plans and birth dates are all drawn again."""
        return self._users_file("users-replaced", seed=1)

    @property
    def _first_user(self) -> int:
        return self.keys // 100

    def _write_history(self, folder: Path) -> None:
        months = groupby(range(_DAYS), key=lambda number: f"{FIRST_DAY + timedelta(number):%Y-%m}")
        for month, numbers in months:
            days = list(numbers)
            draws = f"""
                SELECT
                    event_id,
                    hash(event_id, 'user') % {self.keys} AS user_id,
                    DATE '{FIRST_DAY}' + CAST(event_id * {_DAYS} // {self.rows} AS INTEGER) AS day,
                    event_id * {_DAYS} % {self.rows} / {self.rows} AS part_of_day
                FROM range({self._first_event(days[0])}, {self._first_event(days[-1] + 1)}) AS _(event_id)
            """
            _write(folder / f"{month}.parquet", draws, _EVENTS)

    def _first_event(self, day_number: int) -> int:
        return (day_number * self.rows + _DAYS - 1) // _DAYS

    def _day_file(self, name: str, number: int, keys: str) -> Path:
        """A day's file, with an event for each row of the query `keys`."""
        day = NEW_DAY + timedelta(number)
        draws = f"""
            SELECT
                {(number + 1) * self.rows} + row_number() OVER (ORDER BY user_id) AS event_id,
                user_id,
                DATE '{day}' AS day,
                (row_number() OVER (ORDER BY user_id) - 1) / count(*) OVER () AS part_of_day
            FROM ({keys})
        """
        file = f"{day}.parquet"
        return self._cached(name, lambda folder: _write(folder / file, draws, _EVENTS)) / file

    def _users_file(self, name: str, seed: int, query: str = _USERS) -> Path:
        draws = f"SELECT range + {self._first_user} AS user_id, {seed} AS seed FROM range({self.keys})"
        return self._cached(name, lambda folder: _write(folder / "users.parquet", draws, query)) / "users.parquet"

    def _cached(self, name: str, write: Callable[[Path], None]) -> Path:
        return cached(cache_folder() / "data" / f"events-{self.scale:g}" / name, write)


def _write(file: Path, draws: str, query: str) -> None:
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.sql(f"WITH draws AS ({draws}) FROM ({query})").write_parquet(str(file))
