"""A transform's strategy, and the parts that it divides the inputs' files into."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nyc_flows.model.manifest import DataFile, InputSnapshot, Strategy
from nyc_flows.model.periods import Unit
from nyc_flows.model.schema import Column
from nyc_flows.planner.clock_rules import ClockRules
from nyc_flows.planner.combine import Combination
from nyc_flows.planner.presence import Presence, possible_periods
from nyc_flows.planner.row_sets import Reach
from nyc_flows.sql.query import Query

WHOLE = "all"
"""The key of the one part of a table that is not divided by its inputs' files."""


@dataclass(frozen=True)
class Key:
    """A value such that the query's rows for it depend only on input rows that have it."""

    columns: Mapping[str, Column]
    """Where each divided input has it."""
    shown: Column
    """Where the result has it."""
    unit: Unit | None = None
    """If set, the key is this period of those columns, and not their exact value."""


@dataclass(frozen=True)
class Slicing:
    """How a transform's table is divided into slices.

    With a `combination`, all of this is about its first step, and the table is computed from that step's slices.
    """

    strategy: Strategy
    divided: Mapping[str, Column | None] = field(default_factory=dict)
    """The inputs that a slice reads only part of, each with its time column if the parts are periods."""
    name: str = ""
    """Tells this strategy from the query's others."""
    unit: Unit | None = None
    """For `by_month`, the period that a part is."""
    presence: Presence | None = None
    """For `by_month`, the inputs that must have rows in a period for the table to have any."""
    keys: tuple[Key, ...] = ()
    """For `by_key`, the keys, which count together. For `by_month`, the period if the result shows it as a time."""
    combination: Combination | None = None
    first_step_digest: str = ""
    """What the combination's first step computes, column by column. Its slices can be kept while this stays."""
    merge_inputs: frozenset[str] = frozenset()
    """The inputs that the combination's second step reads."""
    labelled: Query | None = None
    """For `map` and `combine`, the query in a form that passes a label of each driving row on to the result."""
    reach: Mapping[str, Reach] = field(default_factory=dict)
    """The undivided inputs of which a change can be followed to the parts that it affects."""
    clock: ClockRules = field(default_factory=ClockRules)
    sees_order: bool = False
    """The query leaves a choice among ties to the order in which its rows come."""
    forced_by: str | None = None
    """For `full`, the construct that rules out the other strategies."""
    advice: str = ""
    """For `full`, what the user could change."""

    @staticmethod
    def full(forced_by: str, advice: str = "") -> "Slicing":
        """One slice for the whole table."""
        return Slicing("full", name="full", forced_by=forced_by, advice=advice)

    def dividing_columns(self) -> set[tuple[str, str]]:
        """The input and the name of each column by which rows are put in parts, or changes are followed."""
        mappings = (self.divided, *(key.columns for key in self.keys))
        found = {(name, column.name) for columns in mappings for name, column in columns.items() if column}
        found.update((one.input, column.name) for one in self.clock.filters for column in one.columns)
        return found.union(*(reach.columns() for reach in self.reach.values()))

    def divisible_step(self, query: Query) -> Query:
        """What is run for a slice: the transform's `query`, or the first step of its combination."""
        return self.combination.partial if self.combination else query


@dataclass(frozen=True)
class InputRows:
    """The rows of one input that one part reads."""

    files: tuple[DataFile, ...]
    period: str | None = None
    """If set, only the rows whose time column is in this period."""


PartInputs = Mapping[str, InputRows]
Snapshots = Mapping[str, InputSnapshot]
"""A transform's inputs at one moment, by their local names."""


def wanted_parts(slicing: Slicing, inputs: Snapshots) -> dict[str, PartInputs]:
    """By its key, what each part of the table reads of each input. A part is usually stored as one slice."""
    if slicing.strategy in ("full", "by_key"):
        return {WHOLE: _of_first_step(slicing, {name: InputRows(found.files) for name, found in inputs.items()})}
    whole = _of_first_step(slicing, whole_inputs(slicing, inputs))
    if slicing.presence is not None:
        files = {name: _files_by_period(inputs[name]) for name in slicing.divided}
        periods = possible_periods(slicing.presence, {name: found.keys() for name, found in files.items()})
        return {
            period: whole | {name: InputRows(tuple(found.get(period, ())), period) for name, found in files.items()}
            for period in sorted(periods)
        }
    return {
        part_key(slicing, name, key): whole | {name: InputRows(files)}
        for name in slicing.divided
        for key, files in inputs[name].slices.items()
    }


def part_key(slicing: Slicing, driver: str, slice_key: str) -> str:
    """For `map` and `combine`, the key of the part that reads one slice of a driving input."""
    return slice_key if len(slicing.divided) == 1 else f"{driver}/{slice_key}"


def whole_inputs(slicing: Slicing, inputs: Snapshots) -> dict[str, InputRows]:
    """All the rows of the inputs that are read whole, and none of the divided ones."""
    return {name: InputRows(() if name in slicing.divided else found.files) for name, found in inputs.items()}


def count_rows(rows: InputRows, snapshot: InputSnapshot) -> int:
    """How many rows there are, going by the files' counts."""
    if rows.period is None:
        return sum(file.rows for file in rows.files)
    return sum(snapshot.periods[file.key].get(rows.period, 0) for file in rows.files)


def main_period(snapshot: InputSnapshot, file: DataFile) -> str:
    """The period that most of the file's rows are in."""
    periods = snapshot.periods[file.key]
    return max(periods, key=periods.__getitem__)


def files_to_scan(snapshot: InputSnapshot, files: tuple[DataFile, ...], periods: set[str]) -> tuple[DataFile, ...]:
    """`files`, with the copy of its strays in place of a file whose main period is not among `periods`."""
    return tuple(
        snapshot.strays[file.key]
        if file.key in snapshot.strays and main_period(snapshot, file) not in periods
        else file
        for file in files
    )


def _of_first_step(slicing: Slicing, rows: dict[str, InputRows]) -> dict[str, InputRows]:
    combination = slicing.combination
    return {name: found for name, found in rows.items() if not combination or name in combination.partial_inputs}


def _files_by_period(snapshot: InputSnapshot) -> dict[str, list[DataFile]]:
    found: dict[str, list[DataFile]] = {}
    for file in snapshot.files:
        for period in snapshot.periods[file.key]:
            found.setdefault(period, []).append(file)
    return found
