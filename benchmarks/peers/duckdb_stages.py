"""The flow by hand in DuckDB: each stage stored as Parquet, or with --fused as one query that stores nothing."""

import re
import sys
from pathlib import Path

import duckdb

STAGES = ("yellow", "green", "weather", "wet_days", "yellow_rides", "green_rides", "all_cabs", "rainy_rides")


def main(fused: bool) -> None:
    """Runs the dbt project's models in order, and writes the export."""
    database = duckdb.connect(config={"preserve_insertion_order": False, "temp_directory": "peer/spill"})
    for stage in STAGES:
        query = re.sub(r"\{\{ ref\('(\w+)'\) \}\}", r"\1", Path(f"peer/models/{stage}.sql").read_text())
        if not fused:
            database.execute(f"COPY ({query}) TO 'peer/{stage}.parquet'")
            query = f"FROM 'peer/{stage}.parquet'"
        database.execute(f"CREATE VIEW {stage} AS {query}")
    database.execute("COPY (FROM rainy_rides) TO 'out/rainy_rides.csv'")


if __name__ == "__main__":
    main(fused="--fused" in sys.argv)
