"""DuckDB connections, all with the same settings."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nyc_flows.schema import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True)
class Duck:
    memory_mb: int = 1600

    @contextmanager
    def connect(self, only: Iterable[str] | None = None) -> Iterator["DuckDBPyConnection"]:
        """An empty in-memory database. With `only`, SQL can reach those files and no others."""
        import duckdb

        with tempfile.TemporaryDirectory(prefix="nyc-flows-") as spill:
            config: dict[str, str | bool | int | float | list[str]] = {
                "memory_limit": f"{self.memory_mb}MB",
                "temp_directory": spill,
                "autoinstall_known_extensions": False,
                "python_enable_replacements": False,
            }
            with duckdb.connect(config=config) as connection:
                connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
                if only is not None:
                    connection.execute(f"SET allowed_paths = [{', '.join(map(literal, only))}]")
                    connection.execute("SET enable_external_access = false")
                yield connection
