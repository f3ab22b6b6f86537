"""How definitions differ between a code location of nyc_flows' own and one that belongs to the user."""

from dataclasses import dataclass

from nyc_flows.orchestration.definitions.partitions import Months, flow_months


@dataclass(frozen=True)
class Hosting:
    """Where a project's definitions are going to live."""

    shared_months: Months | None = None
    """One partitions definition for every flow, so that a job can take any selection. Otherwise each has its own."""
    is_guest: bool = False
    """They are merged with the user's definitions, whose names, executor and loggers they must leave alone."""

    def months(self, flow: str) -> Months:
        """The partitions of a flow's read connectors."""
        return self.shared_months or flow_months(flow)

    @property
    def run_key(self) -> str:
        """The key of the resource that holds the run's state. Users write it in a run's configuration."""
        return "nyc_flows" if self.is_guest else "session"

    def io_manager_key(self, name: str) -> str:
        """The key of the IO manager `store`, `files` or `database`."""
        return f"nyc_flows_{name}" if self.is_guest else name


PER_SERVICE = Hosting()
WHOLE_PROJECT = Hosting(Months(name="months"))
GUEST = Hosting(Months(name="nyc_flows_months"), is_guest=True)
