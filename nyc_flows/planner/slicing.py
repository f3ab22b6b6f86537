"""From a strategy and the inputs' files to the slices that a table should have."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nyc_flows.model.manifest import DataFile, InputSnapshot, Strategy
from nyc_flows.model.schema import Column
from nyc_flows.planner.combine import Combination
from nyc_flows.planner.months import Presence, possible_months

WHOLE = "all"


@dataclass(frozen=True)
class Slicing:
    """How a transform's table is divided into slices."""

    strategy: Strategy
    divided: Mapping[str, Column | None] = field(default_factory=dict)
    """The inputs that a slice reads only part of, each with its time column if it is read by month."""
    presence: Presence | None = None
    """For `by_month`, the inputs that must have rows in a month for the table to have any."""
    combination: Combination | None = None
    """For `combine`, the two steps of the query."""
    forced_by: str | None = None
    """For `full`, the construct that rules out the other strategies."""

    @staticmethod
    def full(forced_by: str) -> "Slicing":
        """One slice for the whole table."""
        return Slicing("full", forced_by=forced_by)

    @property
    def notes(self) -> tuple[str, ...]:
        """What `plan` and `run` tell the user about the strategy."""
        return (f"full: {self.forced_by}",) if self.forced_by else ()


@dataclass(frozen=True)
class InputRows:
    """The rows of one input that one slice reads."""

    files: tuple[DataFile, ...]
    month: str | None = None
    """If set, only the rows whose time column is in this month."""


SliceInputs = Mapping[str, InputRows]


def wanted_slices(slicing: Slicing, inputs: Mapping[str, InputSnapshot]) -> dict[str, SliceInputs]:
    """By slice key, what it reads of each input."""
    whole = whole_inputs(slicing, inputs)
    if slicing.combination:
        whole = {name: part for name, part in whole.items() if name in slicing.combination.partial_inputs}
    if slicing.strategy == "full":
        return {WHOLE: whole}
    if slicing.presence is not None:
        files = {name: _files_by_month(inputs[name]) for name in slicing.divided}
        months = possible_months(slicing.presence, {name: found.keys() for name, found in files.items()})
        return {
            month: whole | {name: InputRows(tuple(found.get(month, ())), month) for name, found in files.items()}
            for month in sorted(months)
        }
    return {
        key if len(slicing.divided) == 1 else f"{name}/{key}": whole | {name: InputRows(files)}
        for name in slicing.divided
        for key, files in inputs[name].slices.items()
    }


def whole_inputs(slicing: Slicing, inputs: Mapping[str, InputSnapshot]) -> dict[str, InputRows]:
    """All the rows of the inputs that are read whole, and none of the divided ones."""
    return {name: InputRows(() if name in slicing.divided else seen.files) for name, seen in inputs.items()}


def count_rows(part: InputRows, seen: InputSnapshot) -> int:
    """How many rows `part` holds, going by the files' counts."""
    return sum(seen.months[file.key].get(part.month, 0) if part.month else file.rows for file in part.files)


def _files_by_month(seen: InputSnapshot) -> dict[str, list[DataFile]]:
    found: dict[str, list[DataFile]] = {}
    for files in seen.slices.values():
        for file in files:
            for month in seen.months[file.key]:
                found.setdefault(month, []).append(file)
    return found
