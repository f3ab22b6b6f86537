"""Reads one flow's folder, and resolves the names inside it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nyc_flows.model.errors import Location, ProjectError, suggest
from nyc_flows.model.ref import Ref
from nyc_flows.spec.base import validate
from nyc_flows.spec.common import EngineSpec
from nyc_flows.spec.components import BrokenFlow, Component, Feed, Flow, Read, Transform, Write
from nyc_flows.spec.connections import ConnectionSpec
from nyc_flows.spec.document import Document, read_document, read_text
from nyc_flows.spec.files import FlowFile
from nyc_flows.spec.python_code import read_python_code
from nyc_flows.spec.references import find_references, refuse_template_calls
from nyc_flows.spec.transform import TransformSpec

Connections = Mapping[str, ConnectionSpec | ProjectError]


def load_flow(file: Path, engine: EngineSpec, connections: Connections) -> Flow | BrokenFlow:
    """The flow that a flow.yaml declares, with the SQL and Python files beside it."""
    name, service = file.parent.name, file.parent.parent.name
    subscriptions: dict[str, Ref] = {}
    try:
        _check_name(name, "flow", Location(file))
        _check_name(service, "service", Location(file))
        document = read_document(file)
        settings = validate(FlowFile, document.data, document)
        subscriptions = _subscriptions(settings, document)
        _check_connections(settings, document, connections)
        components = _components(settings, document, subscriptions, engine)
    except ProjectError as error:
        return BrokenFlow(name, service, error, subscriptions)
    owner = settings.owner or service
    return Flow(name, service, settings.description, owner, settings.notify, subscriptions, components, document)


@dataclass(frozen=True)
class _Scope:
    """What the components of one flow can name."""

    document: Document
    settings: FlowFile
    readable: Mapping[str, Ref]

    def fields(self, name: str, inputs: Iterable[tuple[str, Location]] = ()) -> dict[str, Any]:
        folder = self.document.file.parent
        return {
            "ref": Ref(folder.name, name),
            "service": folder.parent.name,
            "dialect": self.settings.dialect,
            "inputs": {source.lower(): self._resolve(source, where) for source, where in inputs},
            "document": self.document,
        }

    def _resolve(self, name: str, where: Location) -> Ref:
        for known, ref in self.readable.items():
            if known.lower() == name.lower():
                return ref
        hint = " To use another flow's table, subscribe to its feed." if "." in name else suggest(name, self.readable)
        raise ProjectError(f"This flow has no table or subscription '{name}'.{hint}", where)


def _components(
    settings: FlowFile, document: Document, subscriptions: Mapping[str, Ref], engine: EngineSpec
) -> tuple[Component, ...]:
    folder = document.file.parent
    files = [file for file in sorted(folder.iterdir()) if file.suffix.lower() == ".sql" and file.name[0] != "."]
    sql_files = {file.stem.lower(): file for file in files}
    configured = {name.lower() for name, spec in settings.transform.items() if spec.language == "sql"}
    bare = [file for file in files if file.stem.lower() not in configured]
    declared = [
        (name, document.locate(section, name))
        for section in ("read", "subscribe", "transform", "write", "feed")
        for name in getattr(settings, section)
    ]
    _check_names([*declared, *((file.stem, Location(file)) for file in bare)])

    transforms = settings.transform | {file.stem: TransformSpec() for file in bare}
    tables = {name: Ref(folder.name, name) for name in (*settings.read, *transforms)}
    scope = _Scope(document, settings, {**tables, **subscriptions})

    def reading(section: str, name: str, source: str) -> dict[str, Any]:
        return scope.fields(name, [(source, document.locate(section, name, "input"))])

    own_assets = {f"{folder.name}/{name}" for name in (*tables, *settings.write, *settings.feed)}
    for name, read in settings.read.items():
        if own := own_assets.intersection(read.after):
            message = (
                f"'after' names assets outside this flow, and {min(own)} is inside it. Use a transform to read it."
            )
            raise ProjectError(message, document.locate("read", name, "after"))
        if read.query:
            refuse_template_calls(read.query, "duckdb", document.locate("read", name, "query"))

    return (
        *(Read(**scope.fields(name), spec=s, engine=s.engine or engine) for name, s in settings.read.items()),
        *(_transform(name, s, scope, sql_files, engine) for name, s in transforms.items()),
        *(Write(**reading("write", name, s.input), spec=s) for name, s in settings.write.items()),
        *(Feed(**reading("feed", name, s.input), spec=s) for name, s in settings.feed.items()),
    )


def _transform(
    name: str, spec: TransformSpec, scope: _Scope, sql_files: Mapping[str, Path], engine: EngineSpec
) -> Transform:
    def at(*path: str | int) -> Location:
        return scope.document.locate("transform", name, *path)

    folder = scope.document.file.parent
    dialect = spec.dialect or scope.settings.dialect
    file = sql = python = None
    if spec.join:
        inputs = [(spec.join.left, at("join", "left")), (spec.join.right, at("join", "right"))]
    elif spec.input:
        inputs = [(spec.input, at("input"))]
    elif code := spec.python or spec.pandas:
        file = folder / code
        if not file.is_file():
            hint = suggest(code, (found.name for found in folder.glob("*.py")))
            raise ProjectError(f"There is no file {code} in this flow's folder.{hint}", at(spec.language))
        python = read_python_code(file, [folder / other for other in spec.files], folder)
        inputs = [(source, at("inputs", index)) for index, source in enumerate(spec.inputs)]
    elif file := sql_files.get(name.lower()):
        sql = read_text(file)
        refuse_template_calls(sql, dialect, Location(file))
        inputs = [(source, Location(file, line)) for source, line in find_references(sql, dialect)]
    else:
        hint = suggest(name, (found.stem for found in sql_files.values()))
        raise ProjectError(f"'{name}' needs a file {name}.sql, or one of python, pandas, input and join.{hint}", at())
    fields: dict[str, Any] = scope.fields(name, inputs) | {"dialect": dialect}
    return Transform(**fields, spec=spec, engine=spec.engine or engine, file=file, sql=sql, python=python)


def _subscriptions(settings: FlowFile, document: Document) -> dict[str, Ref]:
    for name, target in settings.subscribe.items():
        if not re.fullmatch(r"\w+\.\w+", target):
            raise ProjectError(f"Write the feed '{target}' as flow.feed.", document.locate("subscribe", name))
    return {name: Ref(*target.split(".")) for name, target in settings.subscribe.items()}


def _check_names(names: Iterable[tuple[str, Location]]) -> None:
    seen: dict[str, Location] = {}
    for name, where in names:
        _check_name(name, "component", where)
        if name.lower() in seen:
            raise ProjectError(f"The name '{name}' is already used at {seen[name.lower()]}.", where)
        seen[name.lower()] = where


def _check_name(name: str, kind: str, where: Location) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,99}", name):
        rule = "Start with a letter, and use up to 100 letters, digits and underscores."
        raise ProjectError(f"'{name}' cannot be the name of a {kind}. {rule}", where)


def _check_connections(settings: FlowFile, document: Document, connections: Connections) -> None:
    uses = [
        (spec.connection, spec.connection_types, right, document.locate(right, name, "connection"))
        for right in ("read", "write")
        for name, spec in getattr(settings, right).items()
    ]
    uses += [(name, ("webhook",), "", document.locate("notify", i)) for i, name in enumerate(settings.notify)]
    by_lower = {name.lower(): connection for name, connection in connections.items()}
    for name, types, right, where in uses:
        connection = by_lower.get(name.lower())
        if connection is None:
            raise ProjectError(f"project.yaml has no connection '{name}'.{suggest(name, connections)}", where)
        if isinstance(connection, ProjectError):
            continue
        if connection.type not in types:
            needed = " or ".join(types)
            raise ProjectError(f"'{name}' is a {connection.type} connection, and these settings need {needed}.", where)
        if right not in connection.access:
            fix = f"To {right} with it, set access: read_write in project.yaml."
            raise ProjectError(f"The connection '{name}' has access: {connection.access}. {fix}", where)
