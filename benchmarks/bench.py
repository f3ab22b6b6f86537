"""What a case is given: the size to work at, the peers, and a place for its figures."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks.cache import cache_folder
from benchmarks.data import Data
from benchmarks.measure import Cost, median_of
from benchmarks.peers import Peers
from benchmarks.results import ChangeCost, Results


@dataclass(frozen=True)
class Bench:
    """The settings and the results of one `python -m benchmarks`."""

    scale: float
    """A share of the full size."""
    runs: int | None = None
    """How often each whole command is run. None leaves that to the case."""
    results: Results = field(default_factory=Results)

    @property
    def data(self) -> Data:
        """The generated trips."""
        return Data(cache_folder() / "data", self.scale)

    @property
    def peers(self) -> Peers:
        """The other tools, which are installed on first use."""
        return Peers.install()

    def measure(self, name: str, attempt: Callable[[], Cost], runs: int | None = None) -> None:
        """Records the median cost of a command. `runs` holds unless the user gave a number."""
        cost = self.results.commands[name] = median_of(attempt, self.runs or runs)
        print(f"  {name}: {cost.wall:.2f} s, {cost.cpu:.2f} CPU s, {cost.memory:.2f} GB", file=sys.stderr)

    def record(self, cost: ChangeCost) -> None:
        """Records what a change cost each query."""
        self.results.changes.append(cost)
        default = sum(query.default.cpu for query in cost.queries)
        full = sum(query.full.cpu for query in cost.queries)
        print(f"  {cost.change}: {default:.2f} CPU s, and {full:.2f} with strategy: full", file=sys.stderr)
