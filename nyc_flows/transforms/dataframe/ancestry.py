"""What a frame remembers of those it was made from: the columns left out since, and the order of the rows."""

from dataclasses import replace

from nyc_flows.transforms.dataframe.fields import FrameField
from nyc_flows.transforms.dataframe.steps import FrameStep, FrameSteps


def widen(steps: FrameSteps, step: FrameStep) -> FrameStep:
    """The step made again, with the columns and sort keys of its ancestors after its own columns."""
    derivation = step.derivation
    if derivation is None:
        return step
    source = widen(steps, derivation.source)
    own = [
        replace(result, sql=selected.sql, generated=selected.generated)
        for result, selected in zip(step.fields, derivation.fields, strict=True)
    ]
    carried_over = {identity for field in own for identity in field.history}
    own_names = {field.name.lower() for field in own}
    left_out = [
        replace(field, hidden=field.hidden or field.name.lower() in own_names)
        for field in source.fields
        if carried_over.isdisjoint(field.history)
    ]
    sort_keys = [FrameField(_key_name(step, i), key.sql, hidden=True) for i, key in enumerate(derivation.sorted_by)]
    return steps.derive(source, [*own, *left_out, *sort_keys], derivation.clause, derivation.sorted_by)


def with_order(steps: FrameSteps, step: FrameStep) -> tuple[FrameStep, list[str]]:
    """A step with the same rows, and ORDER BY keys over it that repeat its latest sort, if it has one."""
    sorting = step
    while sorting.derivation and not sorting.derivation.sorted_by:
        sorting = sorting.derivation.source
    if sorting.derivation is None:
        return step, []
    wide = widen(steps, step)
    sql_of = {field.name: field.sql for field in wide.fields}
    keys = enumerate(sorting.derivation.sorted_by)
    return wide, [f"{sql_of[_key_name(sorting, i)]} {key.direction}" for i, key in keys]


def _key_name(step: FrameStep, index: int) -> str:
    return f"{step.name}_key{index}"
