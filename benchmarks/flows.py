"""Writes a project of one flow over Parquet files, and reads its tables."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb

from nyc_flows.inspection.query import query_tables
from nyc_flows.spec.project import Project

_PROJECT = "connections:\n  source: {type: folder, path: source}\n"


def write_flow(
    root: Path, flow: str, sources: Iterable[str], transforms: Mapping[str, str], full: Iterable[str] = ()
) -> None:
    """Writes the project. A source's files are source/NAME/*.parquet, and the transforms `full` get that strategy."""
    folder = root / "bench" / flow
    folder.mkdir(parents=True)
    (root / "project.yaml").write_text(_PROJECT)
    lines = ["read:", *(f"  {name}: {{connection: source, glob: {name}/*.parquet}}" for name in sources)]
    if forced := [f"  {name}: {{strategy: full}}" for name in full]:
        lines += ["transform:", *forced]
    (folder / "flow.yaml").write_text("\n".join(lines) + "\n")
    for name, sql in transforms.items():
        (folder / f"{name}.sql").write_text(sql)


@contextmanager
def open_table(project: Project, name: str) -> Iterator[duckdb.DuckDBPyRelation]:
    """The rows of a stored table, as `nyc-flows query` shows them."""
    with query_tables(project, f"FROM {project.find(name).ref}", os.devnull) as table:
        yield table
