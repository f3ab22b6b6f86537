"""The error of a failed check, which carries the checks' results to the UI."""

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import CheckResult


class CheckError(FlowsError):
    """A check of severity `error` failed, so the table's new version was not committed."""

    def __init__(self, message: str, results: tuple[CheckResult, ...]) -> None:
        super().__init__(message)
        self.results = results
        """The results of all of the table's checks, also of those that passed."""

    @property
    def summary(self) -> str:
        return " ".join(f"{result.verdict}." for result in self.results if result.blocks)
