"""A table's columns from what its objects hold: what differs between them, and what cannot be joined."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from nyc_flows.model.errors import FlowsError, suggest
from nyc_flows.model.schema import Column, Schema
from nyc_flows.read.inference.kinds import (
    DAY_FIRST,
    EITHER_ORDER,
    MONTH_FIRST,
    STORED,
    TEXT,
    ColumnFindings,
    Findings,
    declared_types,
    family_of,
    is_nested,
    type_of,
    types_among,
)
from nyc_flows.read.slices.origin import SliceOrigin
from nyc_flows.spec.read import ReadSpec

MOST_COLUMNS = 5000
_MOST_NOTES = 50


def table_columns(found: Findings, spec: ReadSpec) -> Schema:
    declared = declared_types(spec)
    present = (Column(name, declared.get(key) or type_of(kinds)) for key, (name, kinds) in found.items())
    absent = (Column(name, type_) for name, type_ in spec.columns.items() if name.lower() not in found)
    # A Delta table needs a column.
    return (*present, *absent) or (Column("column1", TEXT),)


def refuse_many_columns(count: int, where: str) -> None:
    if count > MOST_COLUMNS:
        raise FlowsError(f"{where} has {count:,} columns, and the limit is {MOST_COLUMNS:,}.")


def refuse_conflicts(found: Findings, spec: ReadSpec) -> None:
    refuse_many_columns(len(found), "The table")
    declared = declared_types(spec)
    for key, finding in found.items():
        if key not in declared:
            _refuse_unlike_types(finding)
        if family_of(declared.get(key) or type_of(finding.kinds)) == "time":
            _refuse_unknown_order(finding)


def table_notes(found: Findings, origins: Sequence[SliceOrigin], spec: ReadSpec) -> tuple[str, ...]:
    headers = {frozenset(names): key for origin in reversed(origins) for key, names in reversed(origin.headers)}
    notes = [
        *_absences(found, sorted((key, names) for names, key in headers.items()), spec),
        *_widenings(found, spec),
        *(note for origin in origins for note in origin.notes),
    ]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES} more notes."]
    return tuple(notes)


def _refuse_unlike_types(finding: ColumnFindings) -> None:
    """Text can stand for any plain value. Two Parquet types with no text beside them must be of one family."""
    places = {kind: place for kind, place in finding.kinds.items() if types_among([kind])}
    has_text = TEXT in types_among(places)
    for kinds in combinations(places, 2):
        one, other = (kind.removeprefix(STORED) for kind in kinds)
        is_opaque = any(is_nested(type_) or type_ == "BLOB" for type_ in (one, other))
        are_stored = all(kind.startswith(STORED) for kind in kinds)
        if family_of(one) != family_of(other) and (is_opaque or (are_stored and not has_text)):
            raise FlowsError(
                f"Column '{finding.name}' is {one} in {places[kinds[0]]} and {other} in {places[kinds[1]]}, and no "
                f"type holds both. Declare it as string under schema, or leave one of the objects out."
            )


def _refuse_unknown_order(finding: ColumnFindings) -> None:
    name, kinds = finding
    fix = "Set date_format to dd/MM/yyyy or MM/dd/yyyy"
    if DAY_FIRST in kinds and MONTH_FIRST in kinds:
        raise FlowsError(
            f"Column '{name}' has the day first in {kinds[DAY_FIRST]} and the month first in {kinds[MONTH_FIRST]}. "
            f"{fix}, or read each form with a connector of its own."
        )
    if EITHER_ORDER in kinds and DAY_FIRST not in kinds and MONTH_FIRST not in kinds:
        raise FlowsError(
            f"No date in column '{name}' shows whether the day or the month comes first: see {kinds[EITHER_ORDER]}. "
            f"{fix}."
        )


def _absences(found: Findings, headers: Sequence[tuple[str, frozenset[str]]], spec: ReadSpec) -> Iterator[str]:
    if not found:
        yield "No object has any column, so the table has only those under schema. Declare there what its readers use."
        return
    for column, finding in found.items():
        lacking = next((key for key, names in headers if column not in names), None)
        having = next((key for key, names in headers if column in names), None)
        if lacking and having:
            yield f"Column '{finding.name}' is in {having} and not in {lacking}, where it is null."
    for name in spec.columns:
        if name.lower() not in found:
            hint = suggest(name, (finding.name for finding in found.values()))
            yield f"Column '{name}' is declared under schema and is in no object, so it is null.{hint}"


def _widenings(found: Findings, spec: ReadSpec) -> Iterator[str]:
    declared = declared_types(spec)
    for key, (name, kinds) in found.items():
        places = {type_: place for kind, place in reversed(kinds.items()) for type_ in types_among([kind])}
        wide = type_of(kinds)
        if key not in declared and len(places) > 1 and (wide == TEXT or len(set(places.values())) > 1):
            seen = " and ".join(f"{type_} in {place}" for type_, place in reversed(places.items()))
            yield f"Column '{name}' is {seen}, so it is read as {wide}."
