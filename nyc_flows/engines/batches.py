"""Packs small pieces of work into tasks, since each task pays for a connection or a trip to an executor."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

_ROWS = 250_000
_PIECES = 64


def batches(pieces: Sequence[T], rows: Callable[[T], int], most_rows: int = _ROWS) -> list[list[T]]:
    """The pieces in order. A large one has a batch to itself."""
    packed: list[list[T]] = []
    total = 0
    for piece in pieces:
        total += rows(piece)
        if not packed or total > most_rows or len(packed[-1]) == _PIECES:
            packed.append([])
            total = rows(piece)
        packed[-1].append(piece)
    return packed
