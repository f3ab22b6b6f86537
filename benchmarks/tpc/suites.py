"""The two suites, and their generated data."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.cache import cache_folder, cached, install_environment
from benchmarks.measure import timed

_HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class DimensionEdit:
    """A change to one column of one row."""

    table: str
    row: str
    """An SQL condition that holds for exactly one row."""
    column: str
    value: str
    """An SQL expression, which may use the row's columns."""


@dataclass(frozen=True)
class Suite:
    """TPC-H or TPC-DS."""

    name: str
    """The name of DuckDB's extension, and of the flow."""
    title: str
    late_month: str
    """A month in the middle of the facts, which many queries select."""
    edit: DimensionEdit
    """An edit to a column that several queries read."""

    def generate(self, scale: float) -> Path:
        """A cached folder with queries/qNN.sql and tables/TABLE/*.parquet. See generator.py for the layout."""

        def write(folder: Path) -> None:
            python = install_environment("tpc-generator", _HERE / "generator.txt") / "python"
            timed([python, "-I", _HERE / "generator.py", self.name, str(scale), folder], folder)

        return cached(cache_folder() / "data" / f"{self.name}-{scale:g}", write)


TPCH = Suite(
    name="tpch",
    title="TPC-H",
    late_month="1995-09",
    edit=DimensionEdit("customer", "c_custkey = 1", "c_nationkey", "CASE c_nationkey WHEN 7 THEN 6 ELSE 7 END"),
)
TPCDS = Suite(
    name="tpcds",
    title="TPC-DS",
    late_month="2000-11",
    edit=DimensionEdit(
        "item", "i_item_sk = 1", "i_category", "CASE i_category WHEN 'Books' THEN 'Home' ELSE 'Books' END"
    ),
)
