"""Steps that take two frames."""

from collections.abc import Sequence
from dataclasses import replace

from sqlframe.base.column import Column

from nyc_flows.model.errors import FlowsError, suggest
from nyc_flows.transforms.dataframe.expressions import Field, find_field, render
from nyc_flows.transforms.dataframe.steps import Step, Steps

_KINDS = {
    "inner": "INNER",
    "cross": "INNER",
    **dict.fromkeys(["left", "leftouter"], "LEFT"),
    **dict.fromkeys(["right", "rightouter"], "RIGHT"),
    **dict.fromkeys(["outer", "full", "fullouter"], "FULL"),
    **dict.fromkeys(["semi", "leftsemi"], "LEFT SEMI"),
    **dict.fromkeys(["anti", "leftanti"], "LEFT ANTI"),
}


def join(steps: Steps, left: Step, right: Step, on: Sequence[Column | str], how: str) -> Step:
    if not (kind := _KINDS.get(how.lower().replace("_", ""))):
        raise FlowsError(f"There is no join type '{how}'.{suggest(how, _KINDS)}")
    lefts = [replace(field, sql=f"l.{field.sql}") for field in left.fields]
    rights = [replace(field, sql=f"r.{field.sql}") for field in right.fields]
    keys = [(find_field(lefts, key), find_field(rights, key)) for key in on if isinstance(key, str)]
    conditions = [f"{a.sql} = {b.sql}" for a, b in keys]
    conditions += [f"({render(c.expression, [*lefts, *rights])})" for c in on if not isinstance(c, str)]
    fields = _merge_keys(lefts if kind in ("LEFT SEMI", "LEFT ANTI") else [*lefts, *rights], keys, kind)
    rest = f"FROM {left.name} AS l {kind} JOIN {right.name} AS r ON {' AND '.join(conditions) or 'true'}"
    return steps.select(fields, rest, left, right)


def _merge_keys(fields: Sequence[Field], keys: Sequence[tuple[Field, Field]], kind: str) -> list[Field]:
    """A key given by name comes first, once."""
    merged = [
        Field(a.name, f"coalesce({a.sql}, {b.sql})") if kind == "FULL" else b if kind == "RIGHT" else a for a, b in keys
    ]
    used = [key for pair in keys for key in pair]
    hidden = [replace(field, hidden=True) for field in fields if field in used and field not in merged]
    return [*merged, *(field for field in fields if field not in used), *hidden]


def combine(steps: Steps, left: Step, operator: str, right: Step) -> Step:
    """A set operation, by position."""
    if len(left.visible) != len(right.visible):
        raise FlowsError(f"One DataFrame has {len(left.visible)} columns and the other has {len(right.visible)}.")
    other = ", ".join(field.sql for field in right.visible)
    return steps.select(left.visible, f"FROM {left.name} {operator} SELECT {other} FROM {right.name}", left, right)


def union_by_name(steps: Steps, left: Step, right: Step, *, fill: bool) -> Step:
    names = {field.name.lower(): field.name for field in (*left.visible, *right.visible)}

    def aligned(step: Step) -> Step:
        present = {field.name.lower() for field in step.visible}
        fields = [
            Field(name, "NULL") if fill and key not in present else find_field(step.fields, name)
            for key, name in names.items()
        ]
        return steps.select(fields, f"FROM {step.name}", step)

    return combine(steps, aligned(left), "UNION ALL", aligned(right))
