"""The step of a read connector on a database. A database keeps no list of changes, so each look reads it whole."""

from typing import TYPE_CHECKING

from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import memory_mb
from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import Content
from nyc_flows.model.outcome import Removed
from nyc_flows.model.plan import Plan
from nyc_flows.read.settings import SETTINGS_CHANGED
from nyc_flows.read.slices.deletions import guards_deletions, refuse_emptied_database
from nyc_flows.steps.read.step import ReadStep
from nyc_flows.steps.step import ComputedTable

if TYPE_CHECKING:
    from nyc_flows.read.database.load import LocalCopy


class DatabaseReadStep(ReadStep["LocalCopy", "LocalCopy"]):
    """It observes by copying the rows to a temporary file, and its work is to store that same copy."""

    def observe_source(self) -> "LocalCopy":
        """Copies all of the source's rows."""
        return self._copy(limit=None)

    def plan_sync(self, observation: "LocalCopy") -> Plan["LocalCopy"]:
        """Plans to store the copy, unless the table has those very rows. Raises if the source has become empty."""
        if guards_deletions(self.component.spec, self.context.options):
            refuse_emptied_database(self.previous, observation.rows)
        recipe = digest(self.source_digest(), observation.digest)
        if self.previous is None or self.context.options.full:
            reason = "the source is read anew"
        elif [part.recipe for part in self.previous.slices] == [recipe]:
            return Plan(goal=recipe)
        else:
            reason = "the source changed" if self.is_current() else SETTINGS_CHANGED
        return Plan((reason,), 1, recipe, work=observation)

    def execute(self, plan: Plan["LocalCopy"]) -> ComputedTable:
        """Stores the copy as the table's one slice."""
        assert plan.work
        # A database does not say which rows went, so the count is known only when all have.
        removed = Removed(rows=self.previous.rows) if self.previous and not plan.work.rows else Removed()
        return ComputedTable(self._store(plan.work, plan.goal), 1, plan.reasons, removed=removed)

    def sample(self, rows: int) -> Content:
        """The source's first rows."""
        with self.context.resources:
            return self._store(self._copy(limit=rows), recipe="")

    def _copy(self, limit: int | None) -> "LocalCopy":
        from nyc_flows.read.database.load import local_copy

        connection = self.context.project.connection(self.component.spec.connection)
        copying = local_copy(connection, self.component.spec, self._duck, limit=limit, ordered=self.needs_order)
        return self.context.resources.enter_context(copying)

    def _store(self, copy: "LocalCopy", recipe: str) -> Content:
        from nyc_flows.read.database.load import store_copy

        columns, part = store_copy(copy, self.component.spec, self.staging, self._duck, recipe)
        return Content(
            columns=columns, strategy="full", slices=(part,), source=self.source_digest(), keeps_order=self.needs_order
        )

    @property
    def _duck(self) -> Duck:
        return Duck(memory_mb(self.component.engine))
