"""The work on slices, for an engine to run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from nyc_flows.engines.batches import batches
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import Engine
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import Slice
from nyc_flows.model.schema import Column, select_as
from nyc_flows.read.inference.kinds import Findings, StoredColumn, unite
from nyc_flows.read.listing.groups import ObjectGroup
from nyc_flows.read.listing.source import ObjectSource
from nyc_flows.read.slices.origin import SliceOrigin, origin_of
from nyc_flows.store.staging import Staging
from nyc_flows.store.store import scan

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_BYTES_PER_ROW = 50


@dataclass(frozen=True)
class _TaskContext:
    staging: Staging
    duck: Duck
    connection: "DuckDBPyConnection"


@dataclass(frozen=True)
class ParseTask:
    """Reads a group's objects, in the types that they and the rest of the table call for."""

    source: ObjectSource
    group: ObjectGroup
    stamp: str
    known: Findings
    """What an earlier reading found in these very objects."""

    @property
    def rows(self) -> int:
        return sum(listed.size for listed in self.group.objects) // _BYTES_PER_ROW

    def run(self, context: _TaskContext, others: Findings) -> Slice:
        from nyc_flows.read.inference.converter import RowConverter
        from nyc_flows.read.slices.writer import SliceWriter, convert_files

        converter = RowConverter(self.source.spec, others, unite([self.known]))
        writer = SliceWriter(context.staging.store, context.staging.table, context.connection, converter)
        try:
            with self.source.fetched(self.group.objects) as files:
                rows, rejects = writer.write(lambda: convert_files(files, converter, context.duck))
        except OSError as error:
            raise FlowsError(f"Cannot load {self.group.key}: {error.strerror or error}.") from None
        notes = [f"The header of {key} is below {n} line(s) of title, left out." for n, key in converter.titles.items()]
        counts = tuple(writer.rows_by_object[listed.key] for listed in self.group.objects)
        headers = list(converter.headers.values())
        return SliceOrigin(self.stamp, self.group, converter.findings, headers, converter.targets, notes, counts).slice(
            rows, rejects
        )


@dataclass(frozen=True)
class RecastTask:
    """Gives a stored slice other types or another letter case, without its objects."""

    part: Slice
    targets: dict[str, StoredColumn]

    @property
    def rows(self) -> int:
        return self.part.rows

    def run(self, context: _TaskContext, others: Findings) -> Slice:
        origin, store, files = origin_of(self.part), context.staging.store, self.part.files
        held = tuple(Column(*origin.targets[key][:2]) for key in self.targets)
        wanted = tuple(Column(*target[:2]) for target in self.targets.values())
        if files:
            with store.local(files) as paths, store.draft(context.staging.table) as draft:
                files = draft.write(context.connection, select_as(wanted, scan(paths, held)))
        recast = replace(origin, targets=self.targets).slice(files, self.part.rejects)
        return recast.model_copy(update={"reordered": self.part.reordered})


ReadTask = ParseTask | RecastTask


def run_tasks(engine: Engine, staging: Staging, work: Sequence[ReadTask], others: Findings) -> list[Slice]:
    """`others` is what the table's other slices hold."""
    tasks = [partial(_run_batch, staging, batch, others) for batch in batches(work, lambda piece: piece.rows)]
    return [part for parts in engine.run(tasks) for part in parts]


def _run_batch(staging: Staging, work: Sequence[ReadTask], others: Findings, duck: Duck) -> list[Slice]:
    done = []
    with replace(duck, shares_cores=True).connect() as connection:
        for piece in work:
            done.append(staging.keep(piece.run(_TaskContext(staging, duck, connection), others)))
            others = unite([others, origin_of(done[-1]).findings])
    return done
