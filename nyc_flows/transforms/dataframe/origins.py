"""What Spark remembers of earlier frames: the columns that were left out since, and the order of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from nyc_flows.transforms.dataframe.expressions import Field

if TYPE_CHECKING:
    from nyc_flows.transforms.dataframe.frame import DataFrame

SortKeys = Sequence[tuple[str, str]]
"""Each key's SQL and direction."""


@dataclass(frozen=True)
class Origin:
    """How a frame was made from another, with no join or grouping."""

    frame: "DataFrame"
    fields: Sequence[Field]
    clause: str
    sorted_by: SortKeys


def widen(frame: "DataFrame") -> "DataFrame":
    """The frame made again, with the earlier columns and sort keys after its own."""
    if not (origin := frame._origin):
        return frame
    source = widen(origin.frame)
    pairs = zip(frame._step.fields, origin.fields, strict=True)
    own = [replace(new, sql=old.sql, generated=old.generated) for new, old in pairs]
    kept = {entry for field in own for entry in field.history}
    names = {field.name.lower() for field in own}
    lost = [field for field in source._step.fields if kept.isdisjoint(field.history)]
    earlier = [replace(field, hidden=field.hidden or field.name.lower() in names) for field in lost]
    keys = [Field(_key_name(frame, i), sql, hidden=True) for i, (sql, _) in enumerate(origin.sorted_by)]
    return source._then([*own, *earlier, *keys], origin.clause, sorted_by=origin.sorted_by)


def with_order(frame: "DataFrame") -> tuple["DataFrame", list[str]]:
    """A frame with the same rows, and the ORDER BY keys over it that give the order of the latest sort."""
    sorted_ = frame
    while sorted_._origin and not sorted_._origin.sorted_by:
        sorted_ = sorted_._origin.frame
    if not sorted_._origin:
        return frame, []
    wide = widen(frame)
    sql = {field.name: field.sql for field in wide._step.fields}
    return wide, [f"{sql[_key_name(sorted_, i)]} {way}" for i, (_, way) in enumerate(sorted_._origin.sorted_by)]


def _key_name(frame: "DataFrame", index: int) -> str:
    return f"{frame._step.name}_key{index}"
