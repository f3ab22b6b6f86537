"""Counts what a sync removes, and stops one that would remove most of a table because its source has vanished."""

from collections.abc import Sequence
from dataclasses import dataclass

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import Content, Slice
from nyc_flows.model.outcome import Removed
from nyc_flows.model.plan import RunOptions
from nyc_flows.spec.read import ReadSpec

_ADVICE = (
    "The table keeps its rows. If that is intended, run once with --allow-deletions. "
    "To accept such deletions always, set on_delete: remove."
)


class SourceVanishedError(FlowsError):
    """Most of a source is gone, which is more often an outage or an accident than a wish."""

    quotes_data = False


@dataclass(frozen=True)
class MassDeletion:
    """More than half of a connector's objects have vanished. Whether that stops the run depends on the rows."""

    loaded: frozenset[str]
    """The keys of the table's objects, without those that the connector's pattern no longer takes."""
    vanished: frozenset[str]

    def refuse_loss_of_most_rows(self, previous: Content, slices: Sequence[Slice], rows_left: int) -> None:
        """Raises if `rows_left` is below half of the loaded objects' rows. `slices` are those that would remain."""
        rows = _rows_by_object(previous, slices)
        rows_before = sum(rows[key] for key in self.loaded)
        if 2 * rows_left < rows_before:
            raise SourceVanishedError(
                f"{len(self.vanished):,} of the source's {len(self.loaded):,} objects have vanished, such as "
                f"{min(self.vanished)}. That would take the table from {rows_before:,} rows to {rows_left:,}. {_ADVICE}"
            )

    def refuse_unless_replaced(self, previous: Content) -> None:
        """The same test before any parsing, for a listing that has nothing new to make up for the loss."""
        rows = _rows_by_object(previous, ())
        self.refuse_loss_of_most_rows(previous, (), sum(rows[key] for key in self.loaded - self.vanished))


def guards_deletions(spec: ReadSpec, options: RunOptions) -> bool:
    """Whether this run must stop when most of the connector's source has vanished."""
    return not (options.allow_deletions or spec.allow_empty or spec.on_delete == "remove")


def find_mass_deletion(loaded: set[str], present: set[str]) -> MassDeletion | None:
    """None unless more than half of the `loaded` keys are not `present`."""
    vanished = loaded - present
    return MassDeletion(frozenset(loaded), frozenset(vanished)) if 2 * len(vanished) > len(loaded) else None


def refuse_emptied_database(previous: Content | None, rows_now: int) -> None:
    """Raises if a database's table or query had rows and now has none."""
    if previous and previous.rows and not rows_now:
        raise SourceVanishedError(f"The source has become empty, and the table has {previous.rows:,} rows. {_ADVICE}")


def count_removed(previous: Content | None, slices: Sequence[Slice]) -> Removed:
    """The objects that `previous` has and `slices` have not, and the rows that they had in the table."""
    if previous is None:
        return Removed()
    before = _rows_by_object(previous, slices)
    removed = before.keys() - _recorded_rows(slices).keys()
    return Removed(objects=len(removed), rows=sum(before[key] for key in removed))


def _recorded_rows(slices: Sequence[Slice]) -> dict[str, int]:
    noted = (part.objects for part in slices if part.objects)
    return {key: rows for objects in noted for key, rows in zip(objects.keys, objects.rows, strict=False)}


def _rows_by_object(previous: Content, newer: Sequence[Slice]) -> dict[str, int]:
    """Store format 1 has only each slice's total, so there the objects that are gone get what `newer` leaves over."""
    rows = _recorded_rows(previous.slices)
    rows_now = _recorded_rows(newer)
    for part in previous.slices:
        if part.objects and not part.objects.rows:
            remaining = {key: rows_now[key] for key in part.objects.keys if key in rows_now}
            gone = [key for key in part.objects.keys if key not in remaining]
            rows |= remaining | dict.fromkeys(gone, 0)
            if gone:
                rows[gone[0]] = max(0, part.rows - sum(remaining.values()))
    return rows
