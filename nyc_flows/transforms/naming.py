"""Gives distinct names to columns that would otherwise clash."""

from collections.abc import Iterable
from itertools import count


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, where one that repeats in any letter case gets the first free suffix of _1, _2 and so on."""
    wanted = list(names)
    taken = {name.lower() for name in wanted}
    given: dict[str, str] = {}
    for name in wanted:
        if name.lower() in given:
            name = next(f"{name}_{n}" for n in count(1) if f"{name}_{n}".lower() not in taken)
            taken.add(name.lower())
        given[name.lower()] = name
    return list(given.values())
