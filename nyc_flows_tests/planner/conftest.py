import json
from random import Random

import duckdb
import pytest

from nyc_flows_tests.planner.slices import SlicedInputs

TABLES = """
    SET TimeZone = 'UTC';
    CREATE TABLE ev (
        file VARCHAR, t TIMESTAMP, k BIGINT, v BIGINT, s VARCHAR, payload VARCHAR, st STRUCT("Aa" BIGINT), l BIGINT[]
    );
    CREATE TABLE days (file VARCHAR, day DATE, k INTEGER);
    CREATE TABLE zones (file VARCHAR, k BIGINT, name VARCHAR);
    INSERT INTO zones VALUES ('x', 0, 'a'), ('y', 1, 'b'), ('x', 1, 'c'), ('y', 2, 'd'), ('x', NULL, 'e');
"""
TIMES = ["2016-01-05 08:00:00", "2016-01-31 23:59:59.9999", "2016-02-01", "2016-03-31 12:00:00", "infinity", None]


@pytest.fixture(scope="package")
def events():
    """The inputs ev, days and zones, with nested types, nulls and ties."""
    random = Random(1)
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(TABLES)
        for index in range(30):
            time, k, v = random.choice(TIMES), random.choice([0, 1, 2, None]), random.choice([0, 1, 2, 3, None])
            payload = {"eventType": random.choice("xy"), "eventtype": "z", "amountUsd": v, "amountusd": 7}
            row = [f"f{index % 3}", time, k, v, random.choice("aAb"), json.dumps(payload), k, k, v]
            connection.execute("INSERT INTO ev VALUES (?, ?, ?, ?, ?, ?, {'Aa': ?}, [?, ?])", row)
        for index, time in enumerate([*TIMES[1:], "2016-07-01"]):
            connection.execute("INSERT INTO days VALUES (?, ?::TIMESTAMP::DATE, ?)", [f"f{index % 2}", time, index % 3])
        yield SlicedInputs(connection, ["ev", "days", "zones"])
