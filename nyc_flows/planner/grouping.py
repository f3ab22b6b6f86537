"""Decides which stale parts are computed together, so that many of them do not each repeat the same work."""

from collections.abc import Mapping

from nyc_flows.model.manifest import DataFile
from nyc_flows.planner.slicing import PartInputs, Slicing, Snapshots, count_rows, files_to_scan

QUERY_ROWS = 50_000
"""What starting a query and writing its file costs, measured in the rows that could be processed in that time."""
FIRST_STEP_QUERY_ROWS = 1_000_000
"""The same for the first of two steps, which writes few rows and so gets through many more in that time."""

WASTE_ALLOWED_ROWS = 1_200_000
"""Repeated work that is too little to matter."""

# A group is large enough when its own rows are this many times what it reads or does besides.
_OWN_TO_WASTE = 4


def group_parts(
    slicing: Slicing, parts: Mapping[str, PartInputs], inputs: Snapshots, *, query_rows: int
) -> list[tuple[str, ...]]:
    """The keys of `parts` in order, in groups that are each computed by one run of the query.

    A part alone wastes the start of a query, the other inputs, which it reads whole, and the rows of other periods in
    its files. If that adds up to little, each part is a group of its own.
    """
    alone = [_Group(slicing, inputs, query_rows).with_part(key, rows) for key, rows in parts.items()]
    own, waste = sum(group.own for group in alone), sum(group.waste for group in alone[1:])
    if waste <= max(WASTE_ALLOWED_ROWS, own / _OWN_TO_WASTE):
        return [(key,) for key in parts]

    groups = [_Group(slicing, inputs, query_rows)]
    remaining = own
    for (key, rows), single in zip(parts.items(), alone, strict=True):
        last = groups[-1]
        # What remains must be enough to pay for a group of its own.
        if last.keys and min(last.own, remaining) >= _OWN_TO_WASTE * last.waste:
            groups.append(_Group(slicing, inputs, query_rows))
        groups[-1].with_part(key, rows)
        remaining -= single.own
    return [tuple(group.keys) for group in groups]


class _Group:
    def __init__(self, slicing: Slicing, inputs: Snapshots, query_rows: int) -> None:
        self._slicing = slicing
        self._inputs = inputs
        self._scanned: set[str] = set()
        self.keys: list[str] = []
        self.own = 0
        """The rows of the divided inputs that belong to its parts."""
        self.waste = query_rows
        """All that it costs besides."""

    def with_part(self, key: str, rows: PartInputs) -> "_Group":
        for name, found in rows.items():
            if name in self._slicing.divided:
                snapshot = self._inputs[name]
                files = files_to_scan(snapshot, found.files, {found.period}) if found.period else found.files
                own = count_rows(found, snapshot)
                self.own += own
                self.waste += self._newly_scanned(files) - own
            elif not self.keys:
                self.waste += sum(file.rows for file in found.files)
        self.keys.append(key)
        return self

    def _newly_scanned(self, files: tuple[DataFile, ...]) -> int:
        new = [file for file in files if file.key not in self._scanned]
        self._scanned.update(file.key for file in new)
        return sum(file.rows for file in new)
