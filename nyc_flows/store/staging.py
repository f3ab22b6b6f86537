"""Slices that are computed and not yet committed, noted so that a run which fails late is not repeated in full."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from nyc_flows.connections.objects import Entry
from nyc_flows.model.manifest import Slice
from nyc_flows.model.ref import Ref
from nyc_flows.store.store import Store, side_folder, table_folder

# `clean` spares noted slices for longer than a run may take them up, so that it never removes one in use.
REUSED_FOR = timedelta(days=2)
SPARED_FOR = timedelta(days=4)


@dataclass(frozen=True)
class Staging:
    store: Store
    table: Ref

    def keep(self, part: Slice) -> Slice:
        """Note a finished slice. Call it in the task, so that the note survives the failure of another."""
        self.store.objects.write(f"{self._folder}{part.recipe}.json", part.model_dump_json().encode())
        return part

    def reusable(self) -> dict[str, Slice]:
        """By recipe, the slices that an earlier run finished and whose files are still there."""
        noted = self.noted(lambda entry: time.time() - entry.modified < REUSED_FOR.total_seconds())
        present = {entry.key for entry in self.store.objects.entries(table_folder(self.table))} if noted else set()
        return {part.recipe: part for part in noted if all(f.key in present for f in (*part.files, *part.rejects))}

    def noted(self, wanted: Callable[[Entry], bool]) -> list[Slice]:
        entries = [e for e in self.store.objects.entries(self._folder) if e.key.endswith(".json") and wanted(e)]
        return [Slice.model_validate_json(found[0]) for e in entries if (found := self.store.objects.read(e.key))]

    def clear(self) -> None:
        objects = self.store.objects
        objects.delete(entry.key for entry in objects.entries(self._folder) if entry.key.endswith(".json"))

    @property
    def _folder(self) -> str:
        return f"{side_folder(self.table)}staged/"
