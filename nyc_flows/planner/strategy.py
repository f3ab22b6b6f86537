"""Chooses how a query is divided into slices, from the query alone."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice, product

from nyc_flows.model.schema import TIME_TYPES, Schema
from nyc_flows.planner.combine import Combiner
from nyc_flows.planner.repeatable import ArbitraryChoices
from nyc_flows.planner.slicing import Slicing
from nyc_flows.planner.split import Division, NotRepeatableError, NotSplitError, Split
from nyc_flows.sql.binder import Binder
from nyc_flows.sql.operators import Aggregation, Operator, bottom_up, inputs_of
from nyc_flows.sql.syntax import Node, has_order_by
from nyc_flows.sql.usage import columns_read

# Past this many ways to divide the inputs the search stops, and the query gets the best found, or `full`.
_MAX_DIVISIONS = 400


def choose_slicing(tree: Node, root: Operator, inputs: Mapping[str, Schema], binder: Binder) -> Slicing:
    """The best strategy that can be proved for the query with the syntax tree `tree` and the plan `root`."""
    search = _StrategySearch(root, inputs)
    if not search.names:
        return Slicing.full("a query with no input")
    if has_order_by(tree):
        search.reasons.append("a final ORDER BY")
    else:
        by_month, by_slice = search.by_month(), search.map()
        # A month needs a probe and a slice does not, so months must divide more inputs to be worth it.
        if by_month and (by_slice is None or len(by_month.divided) > len(by_slice.divided)):
            return by_month
        if by_slice:
            return by_slice
    return search.combine(tree, binder) or Slicing.full(search.open_choice or search.reasons[0])


class _StrategySearch:
    """Tries the ways to divide one query's inputs, and remembers why those that failed did."""

    def __init__(self, root: Operator, inputs: Mapping[str, Schema]) -> None:
        self._root = root
        self._reads = columns_read(root, inputs)
        self._choices = ArbitraryChoices(root)
        # In the query's order, but those with a time column first: they are the ones that grow.
        self.names = sorted(inputs_of(root), key=lambda name: not _time_columns(inputs[name]))
        self.reasons: list[str] = []
        """The most telling comes first."""
        self.open_choice: str | None = None
        """A sample or the like that stopped a division. It is the likeliest surprise, so it outranks `reasons`."""

    def by_month(self) -> Slicing | None:
        times = {name: _time_columns(self._reads[name]) for name in self.names}
        keyings = (
            dict(zip(subset, columns, strict=True))
            for subset in _subsets([name for name in self.names if times[name]])
            for columns in product(*(times[name] for name in subset))
        )
        for keys in islice(keyings, _MAX_DIVISIONS):
            if split := self._prove({name: column.name for name, column in keys.items()}, self._root):
                return Slicing("by_month", keys, split.presence)
        return None

    def map(self) -> Slicing | None:
        subset = self._any_parts(self.names, self._root)
        return Slicing("map", dict.fromkeys(subset)) if subset else None

    def combine(self, tree: Node, binder: Binder) -> Slicing | None:
        aggregations = [one for one in bottom_up(self._root) if isinstance(one, Aggregation) and not one.of_one_row]
        combiner = Combiner(tree, self._root, binder)
        candidates = []
        for aggregation in reversed(aggregations):
            # Every divided input must reach the result only through this aggregation, and by row-wise work.
            only_here = combiner.inputs_read_only_through(aggregation)
            if subset := self._any_parts([name for name in self.names if name in only_here], aggregation.children[0]):
                candidates.append((subset, aggregation))
        candidates.sort(key=lambda found: (-len(found[0]), [self.names.index(name) for name in found[0]]))
        for subset, aggregation in candidates:
            try:
                return Slicing("combine", dict.fromkeys(subset), combination=combiner.combine(aggregation, subset))
            except NotSplitError as error:
                self.reasons.insert(0, str(error))
        return None

    def _any_parts(self, names: Sequence[str], operator: Operator) -> tuple[str, ...] | None:
        """The most inputs among `names` that can be divided into any parts at all, with `operator` staying split."""
        return next((subset for subset in _subsets(names) if self._prove(dict.fromkeys(subset), operator)), None)

    def _prove(self, divided: Mapping[str, str | None], operator: Operator) -> Split | None:
        try:
            return Division(divided, self._choices).prove(operator)
        except NotRepeatableError as error:
            self.open_choice = self.open_choice or str(error)
        except NotSplitError as error:
            self.reasons.append(str(error))
        return None


def _time_columns(schema: Schema) -> Schema:
    return tuple(column for column in schema if column.type in TIME_TYPES)


def _subsets(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """The largest first. Single inputs are always reached, however many there are."""
    larger = (subset for size in range(len(names), 1, -1) for subset in combinations(names, size))
    yield from islice(larger, _MAX_DIVISIONS)
    yield from combinations(names, 1)
