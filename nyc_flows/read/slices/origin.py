"""What a read connector notes with each slice, so that it need not open the slice's objects again."""

from dataclasses import dataclass

from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import DataFile, ParsedColumn, ParsedObjects, Slice
from nyc_flows.read.inference.kinds import ColumnFindings, Findings, StoredColumn
from nyc_flows.read.listing.groups import ObjectGroup
from nyc_flows.read.listing.source import ListedObject


@dataclass(frozen=True)
class SliceOrigin:
    stamp: str
    """A digest of the settings and of the objects' versions."""
    group: ObjectGroup
    findings: Findings
    headers: list[tuple[str, list[str]]]
    """Each set of lower-case names, after the first object that has it."""
    targets: dict[str, StoredColumn]
    notes: list[str]
    rows: tuple[int, ...]

    def slice(self, files: tuple[DataFile, ...], rejects: tuple[DataFile, ...]) -> Slice:
        keys, sizes, versions = zip(*self.group.objects, strict=True)
        objects = ParsedObjects(
            stamp=self.stamp,
            keys=keys,
            sizes=sizes,
            versions=versions,
            rows=self.rows,
            findings=dict(self.findings.values()),
            headers={key: tuple(names) for key, names in self.headers} if len(self.headers) > 1 else {},
            columns=tuple(ParsedColumn(**target._asdict()) for target in self.targets.values()),
            notes=tuple(self.notes),
        )
        return Slice(
            key=self.group.key,
            recipe=digest(self.stamp, self.targets),
            files=files,
            rejected=sum(file.rows for file in rejects),
            rejects=rejects,
            objects=objects,
        )


def origin_of(part: Slice) -> SliceOrigin:
    """What was noted with a slice that was parsed from objects."""
    noted = part.objects
    assert noted
    findings = {name.lower(): ColumnFindings(name, kinds) for name, kinds in noted.findings.items()}
    return SliceOrigin(
        stamp=noted.stamp,
        group=ObjectGroup(objects_of(part)),
        findings=findings,
        headers=[(key, list(names)) for key, names in noted.headers.items()] or [(part.key, list(findings))],
        targets={
            column.name.lower(): StoredColumn(column.name, column.type, column.day_first) for column in noted.columns
        },
        notes=list(noted.notes),
        rows=noted.rows,
    )


def stamp_of(part: Slice) -> str:
    """The digest of the settings and the objects that a slice was parsed from."""
    return part.objects.stamp if part.objects else ""


def objects_of(part: Slice) -> tuple[ListedObject, ...]:
    """The objects that a slice was parsed from. A slice from the time when the connector read a database has none."""
    noted = part.objects
    return tuple(map(ListedObject, noted.keys, noted.sizes, noted.versions)) if noted else ()
