"""Writes a TPC suite's tables and queries: `python generator.py tpch|tpcds SCALE FOLDER`.

It runs in the generators' own environment, so it imports nothing of ours.
"""

import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import duckdb

_GENERATORS = {"tpch": "dbgen", "tpcds": "dsdgen"}


def _from_date_key(column: str) -> str:
    """The date that a TPC-DS date key stands for. The keys are Julian day numbers."""
    return f"DATE '2000-01-01' + CAST({column} - 2451545 AS INTEGER)"


_FACT_DATES = {
    "orders": "o_orderdate",
    "lineitem": "l_shipdate",
    "store_sales": _from_date_key("ss_sold_date_sk"),
    "catalog_sales": _from_date_key("cs_sold_date_sk"),
    "web_sales": _from_date_key("ws_sold_date_sk"),
    "store_returns": _from_date_key("sr_returned_date_sk"),
    "catalog_returns": _from_date_key("cr_returned_date_sk"),
    "web_returns": _from_date_key("wr_returned_date_sk"),
    "inventory": _from_date_key("inv_date_sk"),
}


def generate(suite: str, scale: float, folder: Path) -> None:
    """Writes queries/qNN.sql, and the Parquet files of each table in tables/TABLE."""
    extension = files(f"duckdb_extension_{suite}") / f"extensions/v{duckdb.__version__}/{suite}.duckdb_extension"
    settings = {"autoinstall_known_extensions": False}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        connection = duckdb.connect(Path(scratch) / "generated.duckdb", config=settings)
        connection.execute("SET enable_progress_bar = false")
        connection.load_extension(str(extension))
        connection.execute(f"CALL {_GENERATORS[suite]}(sf = {scale})")
        for (table,) in connection.execute("SHOW TABLES").fetchall():
            _write_table(connection, table, folder / "tables" / table)
        (folder / "queries").mkdir()
        for number, query in connection.execute(f"FROM {suite}_queries()").fetchall():
            (folder / "queries" / f"q{number:02}.sql").write_text(query)
        connection.close()


def _write_table(connection: duckdb.DuckDBPyConnection, table: str, folder: Path) -> None:
    """A dimension is one file. A fact table has a file for each month, and one for its rows without a date."""
    folder.mkdir(parents=True)
    if table not in _FACT_DATES:
        connection.table(table).write_parquet(str(folder / "all.parquet"))
        return
    month = f"coalesce(strftime({_FACT_DATES[table]}, '%Y-%m'), 'undated')"
    # Sorting by month once spares each month a scan of the whole table. Within it, rows keep the generator's order.
    connection.execute(
        f"CREATE OR REPLACE TEMP TABLE dated AS SELECT {month} AS month, * FROM {table} ORDER BY 1, rowid"
    )
    for (name,) in connection.execute("SELECT DISTINCT month FROM dated").fetchall():
        rows = connection.sql(f"SELECT * EXCLUDE (month) FROM dated WHERE month = '{name}'")
        rows.write_parquet(str(folder / f"{name}.parquet"))


if __name__ == "__main__":
    generate(sys.argv[1], float(sys.argv[2]), Path(sys.argv[3]))
