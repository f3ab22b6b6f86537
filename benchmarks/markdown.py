"""Formats figures for the report."""

from collections.abc import Iterable


def table(header: tuple[str, ...], rows: Iterable[Iterable[object]]) -> str:
    """A markdown table, or no text at all if there are no rows."""
    body = list(rows)
    if not body:
        return ""
    lines = (header, ("---",) * len(header), *body)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def ratio(ours: float, theirs: float) -> str:
    """One cost over another, such as 0.25x."""
    return f"{ours / theirs:.3g}x"
