"""What a read connector notes with each slice, so that it need not open the slice's objects again."""

from dataclasses import dataclass
from typing import Any

from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import DataFile, Slice
from nyc_flows.read.inference.kinds import Finding, Findings, Target
from nyc_flows.read.listing.groups import Group
from nyc_flows.read.listing.source import Listed


@dataclass(frozen=True)
class Origin:
    stamp: str
    """A digest of the settings and of the objects' versions."""
    group: Group
    findings: Findings
    headers: list[tuple[str, list[str]]]
    """Each set of lower-case names, after the first object that has it."""
    targets: dict[str, Target]
    notes: list[str]

    def slice(self, files: tuple[DataFile, ...], rejects: tuple[DataFile, ...]) -> Slice:
        keys, sizes, versions = zip(*self.group.objects, strict=True)
        origin: dict[str, Any] = {
            "stamp": self.stamp,
            "keys": list(keys),
            "sizes": list(sizes),
            "versions": list(versions),
            "findings": {name: dict(kinds) for name, kinds in self.findings.values()},
            "headers": {key: list(names) for key, names in self.headers} if len(self.headers) > 1 else {},
            "targets": [list(target) for target in self.targets.values()],
            "notes": self.notes,
        }
        return Slice(
            key=self.group.key,
            recipe=digest(self.stamp, self.targets),
            files=files,
            rejected=sum(file.rows for file in rejects),
            rejects=rejects,
            origin=origin,
        )


def origin_of(part: Slice) -> Origin:
    noted: dict[str, Any] = part.origin
    findings = {name.lower(): Finding(name, kinds) for name, kinds in noted["findings"].items()}
    return Origin(
        stamp=noted["stamp"],
        group=Group(objects_of(part)),
        findings=findings,
        headers=list(noted["headers"].items()) or [(part.key, list(findings))],
        targets={target[0].lower(): Target(*target) for target in noted["targets"]},
        notes=noted["notes"],
    )


def stamp_of(part: Slice) -> str:
    return str(part.origin.get("stamp"))


def objects_of(part: Slice) -> tuple[Listed, ...]:
    """Empty for a slice from the time when the connector read a database."""
    noted: dict[str, Any] = part.origin
    return tuple(map(Listed, noted["keys"], noted["sizes"], noted["versions"])) if "stamp" in noted else ()
