"""Flows and their components, with every name resolved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from nyc_flows.model.errors import Location, ProjectError
from nyc_flows.model.ref import Ref
from nyc_flows.spec.base import Dialect
from nyc_flows.spec.common import EngineSpec
from nyc_flows.spec.document import Document
from nyc_flows.spec.files import FeedSpec
from nyc_flows.spec.read import ReadSpec
from nyc_flows.spec.transform import TransformSpec
from nyc_flows.spec.write import WriteSpec


@dataclass(frozen=True)
class _Component:
    kind: ClassVar[str]
    ref: Ref
    service: str
    dialect: Dialect
    inputs: Mapping[str, Ref]
    """By lower-case local name, in order. A subscription leads to the other flow's feed."""
    document: Document = field(repr=False)

    def locate(self, *path: str | int) -> Location:
        """The line of one of this component's settings in flow.yaml."""
        return self.document.locate(self.kind, self.ref.name, *path)

    @property
    def folder(self) -> Path:
        return self.document.file.parent


@dataclass(frozen=True)
class Read(_Component):
    kind = "read"
    spec: ReadSpec
    engine: EngineSpec


@dataclass(frozen=True)
class Transform(_Component):
    kind = "transform"
    spec: TransformSpec
    engine: EngineSpec
    file: Path | None
    """The SQL or Python file. A transform made of nodes has none."""
    sql: str | None


@dataclass(frozen=True)
class Write(_Component):
    kind = "write"
    spec: WriteSpec


@dataclass(frozen=True)
class Feed(_Component):
    kind = "feed"
    spec: FeedSpec

    def admits(self, service: str) -> bool:
        allowed = {name.lower() for name in self.spec.access}
        return service == self.service or service.lower() in allowed or "all" in allowed


Table = Read | Transform
Component = Read | Transform | Write | Feed


@dataclass(frozen=True)
class Flow:
    name: str
    service: str
    description: str
    owner: str
    notify: tuple[str, ...]
    subscriptions: Mapping[str, Ref]
    components: tuple[Component, ...]
    document: Document = field(repr=False)


@dataclass(frozen=True)
class BrokenFlow:
    """A flow with a mistake in its files. The other flows load without it."""

    name: str
    service: str
    error: ProjectError
    subscriptions: Mapping[str, Ref]
