import pytest

from nyc_flows.runner import retry

HEADER = "t,zone,fare,note\n"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(retry, "RETRY_WAITS", (0, 0, 0))


@pytest.fixture
def rides(site):
    """Two months of rides and of weather, cleaned, deduplicated, joined, summed and exported. Not yet built."""
    site.write("src/rides/2016-01.csv", HEADER + "2016-01-05 08:00:00,1,10.5,a\n2016-01-06 09:00:00,2,7.5,b\n")
    site.write("src/rides/2016-02.csv", HEADER + "2016-02-05 08:00:00,1,20.5,c\n2016-02-06 09:00:00,2,4.5,d\n")
    site.write("src/weather.csv", "day,rain\n2016-01-05,0.5\n2016-01-06,0.1\n2016-02-05,0.3\n2016-02-06,0.2\n")
    site.flow(
        """
        read:
          rides: {connection: src, prefix: rides/}
          weather: {connection: src, match: weather.csv}
        write:
          export: {input: wet, connection: out, prefix: wet, folders: "${day(yyyy-MM-dd)}"}
        """,
        paid="SELECT t, zone, fare FROM {{rides}} WHERE fare > 0",
        once="SELECT DISTINCT * FROM {{paid}}",
        wet="SELECT day, zone, fare, rain FROM {{once}} JOIN {{weather}} ON day = CAST(t AS DATE)",
        totals="SELECT zone, sum(fare) AS fares FROM {{wet}} GROUP BY zone",
    )
    return site
