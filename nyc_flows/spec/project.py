"""A loaded project, and the questions that its graph answers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path

from nyc_flows.model.errors import ProjectError, suggest
from nyc_flows.model.ref import Ref
from nyc_flows.spec.common import EngineSpec
from nyc_flows.spec.components import BrokenFlow, Component, Feed, Flow, Read, Table, Transform, Write
from nyc_flows.spec.connections import ConnectionSpec
from nyc_flows.spec.secrets import Secrets


@dataclass(frozen=True)
class Project:
    root: Path
    state: Path
    """The .nyc_flows folder, for what is local to this machine."""
    store: str
    """An absolute folder, or an s3:// URL."""
    engine: EngineSpec
    connections: Mapping[str, ConnectionSpec | ProjectError]
    """By name. One that needs an unset variable is an error only to those who use it."""
    flows: Mapping[str, Flow]
    broken: Mapping[str, BrokenFlow]
    secrets: Secrets

    @cached_property
    def components(self) -> dict[Ref, Component]:
        """Every component of the sound flows, inputs before their readers."""
        found = {c.ref: c for flow in self.flows.values() for c in flow.components}
        order = TopologicalSorter({ref: list(c.inputs.values()) for ref, c in found.items()}).static_order()
        return {ref: found[ref] for ref in order if ref in found}

    @cached_property
    def readers(self) -> dict[Ref, list[Ref]]:
        readers: dict[Ref, list[Ref]] = {ref: [] for ref in self.components}
        for ref, component in self.components.items():
            for source in dict.fromkeys(component.inputs.values()):
                readers.setdefault(source, []).append(ref)
        return readers

    @cached_property
    def held(self) -> dict[Ref, Ref]:
        """For each component that a pause holds, the one that is paused."""
        held: dict[Ref, Ref] = {}
        for ref, component in self.components.items():
            causes = [ref] if component.spec.paused else [held[i] for i in component.inputs.values() if i in held]
            if causes:
                held[ref] = causes[0]
        return held

    @cached_property
    def priorities(self) -> dict[Ref, int]:
        priorities: dict[Ref, int] = {}
        for ref, component in reversed(self.components.items()):
            priorities[ref] = max([component.spec.priority, *(priorities[reader] for reader in self.readers[ref])])
        return priorities

    @property
    def services(self) -> list[str]:
        return sorted({f.service for f in self.flows.values()} | {f.service for f in self.broken.values()})

    def connection(self, name: str) -> ConnectionSpec:
        for known, connection in self.connections.items():
            if known.lower() == name.lower():
                if isinstance(connection, ProjectError):
                    raise connection
                return connection
        raise ProjectError(f"There is no connection '{name}'.{suggest(name, self.connections)}")

    def find(self, name: str) -> Component:
        """The component `flow.name`, or the only one called `name`, in any letter case."""
        wanted = name.lower().replace("/", ".")
        matches = [c for ref, c in self.components.items() if wanted in (str(ref).lower(), ref.name.lower())]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ProjectError(f"'{name}' could be {' or '.join(str(c.ref) for c in matches)}. Give the flow too.")
        for flow in self.broken.values():
            if flow.name.lower() == wanted.partition(".")[0]:
                raise flow.error
        valid = [*self.flows, *map(str, self.components)]
        raise ProjectError(f"There is no flow or component '{name}'.{suggest(name, valid)}")

    def table(self, ref: Ref) -> Table:
        """The table that `ref` is, or that it publishes or delivers."""
        if ref.flow in self.broken:
            raise self.broken[ref.flow].error
        component = self.components[ref]
        if isinstance(component, Read | Transform):
            return component
        return self.table(*component.inputs.values())

    def upstream(self, refs: Iterable[Ref]) -> list[Ref]:
        """`refs` and all that they need, inputs first."""
        found = set(refs)
        for ref, component in reversed(self.components.items()):
            if ref in found:
                found.update(component.inputs.values())
        return [ref for ref in self.components if ref in found]

    def downstream(self, refs: Iterable[Ref]) -> list[Ref]:
        """`refs` and all that depends on them, inputs first."""
        found = set(refs)
        for ref, component in self.components.items():
            if not found.isdisjoint(component.inputs.values()):
                found.add(ref)
        return [ref for ref in self.components if ref in found]

    def subscribers(self, feed: Feed) -> list[Flow]:
        return [flow for flow in self.flows.values() if feed.ref in flow.subscriptions.values()]

    def named(self, names: Iterable[str]) -> list[Ref]:
        """The components that flow, service and component names stand for. No name stands for all."""
        names = list(names)
        if not names:
            self._refuse_broken(self.broken)
            return list(self.components)
        refs: list[Ref] = []
        for name in names:
            flows = [f for f in self.flows.values() if f.name.lower() == name.lower()]
            if flows:
                refs += [c.ref for c in flows[0].components]
            elif name.lower() in map(str.lower, self.services):
                self._refuse_broken(f.name for f in self.broken.values() if f.service.lower() == name.lower())
                refs += self.in_services([name])
            else:
                refs.append(self.find(name).ref)
        return refs

    def in_services(self, names: Iterable[str]) -> list[Ref]:
        wanted = {name.lower() for name in names}
        for unknown in wanted - set(map(str.lower, self.services)):
            raise ProjectError(f"There is no service '{unknown}'.{suggest(unknown, self.services)}")
        return [ref for ref, component in self.components.items() if component.service.lower() in wanted]

    def select(self, names: Iterable[str]) -> list[Ref]:
        """The named components with all that they need, inputs first. Raises if any of that is wrongly declared."""
        refs = self.upstream(self.named(names))
        for ref in refs:
            component = self.components[ref]
            self._refuse_broken(source.flow for source in component.inputs.values() if source.flow in self.broken)
            if isinstance(component, Read | Write) and ref not in self.held:
                self.connection(component.spec.connection)
        return refs

    def _refuse_broken(self, flows: Iterable[str]) -> None:
        if errors := [str(self.broken[flow].error) for flow in flows]:
            raise ProjectError("\n".join(dict.fromkeys(errors)))
