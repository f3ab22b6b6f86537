"""The work on one slice, for an engine to run."""

from dataclasses import dataclass, replace

from nyc_flows.engines.duck import Duck
from nyc_flows.errors import FlowsError
from nyc_flows.read.groups import Group
from nyc_flows.read.kinds import Findings, Target, casts_exactly, unite
from nyc_flows.read.origin import Origin, origin_of
from nyc_flows.read.source import Source
from nyc_flows.schema import Column, select_as
from nyc_flows.store.manifest import Slice
from nyc_flows.store.staging import Staging
from nyc_flows.store.store import scan


@dataclass(frozen=True)
class Parse:
    """Reads a group's objects, in the types that they and the rest of the table call for."""

    source: Source
    staging: Staging
    group: Group
    stamp: str
    others: Findings
    known: Findings
    """What an earlier reading found in these very objects."""

    def __call__(self, duck: Duck) -> Slice:
        from nyc_flows.read.parse import Writer, convert_files
        from nyc_flows.read.reading import Reading

        reading = Reading(self.source.spec, self.others, unite([self.known]))
        writer = Writer(self.staging.store, self.staging.table, duck, reading)
        try:
            with self.source.fetched(self.group.objects) as files:
                rows, rejects = writer.write(lambda: convert_files(files, reading, duck))
        except OSError as error:
            raise FlowsError(f"Cannot load {self.group.key}: {error.strerror or error}.") from None
        origin = Origin(self.stamp, self.group, reading.findings, list(reading.headers.values()), reading.targets)
        return self.staging.keep(origin.slice(rows, rejects))


@dataclass(frozen=True)
class Recast:
    """Gives a stored slice other types or another letter case, without its objects."""

    staging: Staging
    part: Slice
    targets: dict[str, Target]

    @property
    def is_exact(self) -> bool:
        held = origin_of(self.part).targets
        return held.keys() == self.targets.keys() and all(
            casts_exactly(held[key].type, target.type) and held[key].day_first == target.day_first
            for key, target in self.targets.items()
        )

    def __call__(self, duck: Duck) -> Slice:
        origin, store = origin_of(self.part), self.staging.store
        held = tuple(Column(*origin.targets[key][:2]) for key in self.targets)
        wanted = tuple(Column(*target[:2]) for target in self.targets.values())
        files = self.part.files
        if files:
            with store.local(files) as paths, duck.connect() as connection, store.draft(self.staging.table) as draft:
                files = draft.write(connection, select_as(wanted, scan(paths, held)))
        return self.staging.keep(replace(origin, targets=self.targets).slice(files, self.part.rejects))
