"""A TPC suite as a project whose sources can be changed, and whose tables can be checked."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import duckdb

from benchmarks.cache import link_or_copy
from benchmarks.flows import open_table, write_flow
from benchmarks.measure import BenchmarkError
from benchmarks.tpc.answers import difference
from benchmarks.tpc.queries import as_transform
from benchmarks.tpc.suites import DimensionEdit, Suite
from nyc_flows.model.schema import literal
from nyc_flows.spec.load import load_project

_DIMENSION_FILE = "all.parquet"


@dataclass(frozen=True)
class TpcProject:
    """One flow, with a read connector for each table and a transform for each query, from `q01` on."""

    root: Path
    suite: Suite
    data: Path
    """The generated files, which are never changed."""
    transforms: dict[str, str]
    """Each transform's SQL, by its name."""

    @classmethod
    def create(
        cls, root: Path, suite: Suite, scale: float, *, full: bool = False, only: Collection[str] = ()
    ) -> "TpcProject":
        """Writes a project with all its source files. `full` sets `strategy: full`, and `only` names some queries."""
        data = suite.generate(scale)
        tables = [folder.name for folder in (data / "tables").iterdir()]
        transforms = {
            file.stem: as_transform(file.read_text(), tables)
            for file in sorted(data.glob("queries/*.sql"))
            if not only or file.stem in only
        }
        used = sorted(set().union(*map(_inputs, transforms.values())))
        write_flow(root, suite.name, used, transforms, full=transforms if full else ())
        project = cls(root, suite, data, transforms)
        project._deliver(data.glob("tables/*/*.parquet"))
        return project

    @property
    def fact_queries(self) -> list[str]:
        """The transforms that read a fact table."""
        dimensions = {file.parent.name for file in self.data.glob(f"tables/*/{_DIMENSION_FILE}")}
        return [name for name, sql in self.transforms.items() if _inputs(sql) - dimensions]

    @property
    def months(self) -> list[str]:
        """The months for which facts were generated, as YYYY-MM."""
        return sorted({file.stem for file in self.data.glob("tables/*/????-??.parquet")})

    def remove_month(self, month: str) -> None:
        """Deletes the month's file of every fact table. Before the first run, that holds the month back."""
        for file in self._month_files(month):
            self._source(file).unlink()

    def deliver_month(self, month: str) -> None:
        """Adds the files that `remove_month` took away."""
        self._deliver(self._month_files(month))

    def edit_dimension(self, edit: DimensionEdit | None = None) -> None:
        """Replaces a dimension's file with one in which one row differs. By default it makes the suite's own edit."""
        edit = edit or self.suite.edit
        file = self.root / "source" / edit.table / _DIMENSION_FILE
        draft = file.with_suffix(".draft")
        with duckdb.connect() as connection:
            rows = connection.read_parquet(str(file))
            if (count := len(rows.filter(edit.row))) != 1:
                raise BenchmarkError(f"`{edit.row}` holds for {count} rows of {edit.table}, and should for one.")
            value = f"CASE WHEN {edit.row} THEN {edit.value} ELSE {edit.column} END"
            rows.select(f"* REPLACE ({value} AS {edit.column})").write_parquet(str(draft))
        draft.replace(file)

    def differences(self, only: Collection[str] = ()) -> dict[str, str]:
        """By transform, how its table differs from plain DuckDB running the original query on the source files."""
        project, found = load_project(self.root), {}
        with duckdb.connect() as connection:
            connection.execute("SET enable_progress_bar = false")
            for folder in (self.root / "source").iterdir():
                files = literal(str(folder / "*.parquet"))
                connection.execute(f"CREATE VIEW {folder.name} AS FROM read_parquet({files})")
            for name in only or self.transforms:
                with open_table(project, name) as table:
                    rows = table.fetchall()
                original = (self.data / "queries" / f"{name}.sql").read_text()
                if message := difference(rows, original, connection):
                    found[name] = message
        return found

    def _month_files(self, month: str) -> list[Path]:
        if files := list(self.data.glob(f"tables/*/{month}.parquet")):
            return files
        raise BenchmarkError(f"{self.suite.title} has no facts in {month}.")

    def _deliver(self, files: Iterable[Path]) -> None:
        for file in files:
            link_or_copy(file, self._source(file))

    def _source(self, generated: Path) -> Path:
        return self.root / "source" / generated.relative_to(self.data / "tables")


def _inputs(transform: str) -> set[str]:
    return set(re.findall(r"\{\{(\w+)\}\}", transform))
