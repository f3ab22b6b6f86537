"""Measures a transform's inputs, so that the planner can choose the sound strategy that suits them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import Engine
from nyc_flows.model.manifest import Content, InputSize, StrategyChoice
from nyc_flows.model.periods import DAYS, Unit
from nyc_flows.model.schema import Column
from nyc_flows.planner.candidates import LARGE_FROM_ROWS
from nyc_flows.planner.slicing import Slicing
from nyc_flows.planner.strategy import Sizing
from nyc_flows.sql.clock import pin_clock
from nyc_flows.sql.query import Query, define_input
from nyc_flows.steps.transform.periods import RowsByPeriod, count_periods
from nyc_flows.store.scan import Scan, local_paths
from nyc_flows.store.store import Store

_GROWTH_TO_RECONSIDER = 2
_FILES_TO_PROBE = 4
_TINY_ROWS = 1000
_BULK = 0.9
_FEW_DAYS, _ABOUT_A_YEAR = 100, 440
_SAMPLE_ROWS = 500_000
# The most rows that a first step may give for each row that it reads, by whether it aggregates.
_MOST_PARTIAL_ROWS, _MOST_PASSED_ROWS = 0.25, 0.5


@dataclass
class Sizer:
    """Answers the planner's questions about one transform's inputs.

    While their sizes stay about the same, it repeats the answers that the table was planned with. The planner then
    makes the same choice, and nothing is measured again.
    """

    engine: Engine
    store: Store
    inputs: Mapping[str, Content]
    now: datetime
    current: StrategyChoice | None
    is_same_code: bool
    periods: dict[tuple[str, str, Unit], dict[str, RowsByPeriod]] = field(default_factory=dict)
    """What was found of the periods in some files, by input, time column and unit."""

    def __post_init__(self) -> None:
        self._sizes = {name: input_size(content) for name, content in self.inputs.items()}
        self._doubts: dict[str, str] = {}
        self._repeats = False
        if self.current and self.is_same_code and _are_alike(self.current.sizes, self._sizes):
            self._sizes, self._doubts, self._repeats = self.current.sizes, dict(self.current.doubts), True

    def sizing(self) -> Sizing:
        """What the planner chooses by."""
        return Sizing(self._sizes, self.current.name if self.current else None, self._objection, self._doubt)

    def choice(self, slicing: Slicing) -> StrategyChoice:
        """The record of what was chosen, and of the answers that led to it."""
        return StrategyChoice(name=slicing.name, sizes=self._sizes, doubts=self._doubts)

    def _objection(self, slicing: Slicing) -> str | None:
        sorted_inputs = [name for name in slicing.divided if self.inputs[name].ordered]
        if slicing.strategy == "by_key" and slicing.sees_order and sorted_inputs:
            return f"a choice among ties that is left to the order of {sorted_inputs[0]}"
        return None

    def _doubt(self, slicing: Slicing) -> str | None:
        if not self._repeats and (found := self._measure(slicing)):
            self._doubts[slicing.name] = found
        return self._doubts.get(slicing.name)

    def _measure(self, slicing: Slicing) -> str | None:
        largest = max(slicing.divided, key=lambda name: self._sizes[name].rows)
        if (time := slicing.divided[largest]) and slicing.unit:
            follows = self._follows_files(largest, time, slicing.unit)
            return None if follows else f"{largest}.{time.name}, whose times are spread over all of its files"
        if slicing.combination and slicing.strategy != "by_key" and self._sizes[largest].rows >= LARGE_FROM_ROWS:
            most = _MOST_PARTIAL_ROWS if slicing.strategy == "combine" else _MOST_PASSED_ROWS
            if self._rows_given_per_row(slicing.combination.partial, largest, slicing) > most:
                return f"a first step that gives nearly as many rows as {largest} has, so storing it saves nothing"
        return None

    def _follows_files(self, name: str, time: Column, unit: Unit) -> bool:
        """Whether a file's rows are of a few periods. If not, every change would reopen most slices."""
        files = self.inputs[name].files
        probed = files[:: -(-len(files) // _FILES_TO_PROBE)] if files else ()
        found = self.periods[name, time.name, unit] = count_periods(self.engine, self.store, probed, time, unit, {})
        rows = sum(file.rows for file in probed)
        in_a_file = sum(file.rows * _bulk_periods(found[file.key]) for file in probed) / max(rows, 1)
        if in_a_file <= max(2, _FEW_DAYS / DAYS[unit]):
            return True
        in_all = _bulk_periods(sum(map(Counter, found.values()), Counter[str]()))
        files_differ = len(files) == 1 or in_a_file <= in_all / 1.5 or self._sizes[name].rows < _TINY_ROWS
        return in_a_file * DAYS[unit] <= _ABOUT_A_YEAR and files_differ

    def _rows_given_per_row(self, step: Query, driver: str, slicing: Slicing) -> float:
        """Runs the first step on the driver's largest slice, or on the first rows of that."""
        scans = {name: Scan(() if name in slicing.divided else c.files, c.columns) for name, c in self.inputs.items()}
        largest = max(self.inputs[driver].slices, key=lambda part: part.rows)
        scans[driver] = Scan(largest.files, self.inputs[driver].columns)
        (given,) = self.engine.run([partial(_count_result, self.store, step, scans, driver, self.now)])
        return given / min(largest.rows, _SAMPLE_ROWS)


def input_size(content: Content) -> InputSize:
    """The size of a table that is read as an input."""
    return InputSize(rows=content.rows, slices=len(content.slices))


def _are_alike(before: Mapping[str, InputSize], now: Mapping[str, InputSize]) -> bool:
    def is_alike(one: InputSize, other: InputSize) -> bool:
        smaller, larger = sorted([one.rows, other.rows])
        return larger <= _GROWTH_TO_RECONSIDER * smaller and (one.slices > 1) == (other.slices > 1)

    return before.keys() == now.keys() and all(is_alike(before[name], now[name]) for name in now)


def _bulk_periods(rows_by_period: Mapping[str, int]) -> int:
    """How many periods it takes to hold nearly all of the rows."""
    needed, periods = _BULK * sum(rows_by_period.values()), 0
    for rows in sorted(rows_by_period.values(), reverse=True):
        periods += needed > 0
        needed -= rows
    return periods


def _count_result(store: Store, step: Query, scans: Mapping[str, Scan], driver: str, now: datetime, duck: Duck) -> int:
    with local_paths(store, scans.values()) as paths, duck.connect(only=paths.values()) as connection:
        connection.execute(pin_clock(now))
        for name, scan in scans.items():
            limit = f" LIMIT {_SAMPLE_ROWS}" if name == driver and scan.rows > _SAMPLE_ROWS else ""
            connection.execute(define_input(name, scan.query(paths) + limit))
        ((rows,),) = connection.execute(f"SELECT count(*) FROM (\n{step.sql}\n)").fetchall()
    return rows
