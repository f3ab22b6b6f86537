"""Gives JSON keys that differ only in letter case a column each.

Names bind in any letter case, so `id` in one record and `ID` in another are one column. Once any record of the table
has both, they are different things in every record.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from nyc_flows.model.manifest import JsonKeys
from nyc_flows.read.inference.names import distinct_names, tidy_name


def unite_keys(all_keys: Iterable[JsonKeys]) -> JsonKeys:
    """The keys of several slices, given in the table's order, with the columns that they call for together."""
    parts = list(all_keys)
    spellings = tuple(dict.fromkeys(key for part in parts for key in part.spellings))
    clashing = {key for part in parts for key in part.clashing}
    # Of the spellings that share a column, the first stands for all.
    by_column: dict[str, str] = {}
    for key in spellings:
        by_column.setdefault(key if _folded(key) in clashing else _folded(key), key)
    keys = list(by_column.values())
    names = distinct_names([_name(key) for key in keys])
    columns = {key: name for key, name in zip(keys, names, strict=True) if name != _name(key)}
    return JsonKeys(spellings=spellings, clashing=tuple(sorted(clashing)), columns=columns)


def columns_for(own: JsonKeys, table: JsonKeys) -> dict[str, str]:
    """What `own.columns` must be for a slice of a table that has the keys `table`."""
    return {key: table.columns[key] for key in own.spellings if key in table.columns}


class JsonKeyNamer:
    """Names the keys of one slice's records, as they are met."""

    def __init__(self, others: JsonKeys | None = None) -> None:
        """`others` are the keys that the table is known to have."""
        self._others = others or JsonKeys()
        self._spellings: dict[str, None] = {}
        self._clashing: set[str] = set()
        self._columns: dict[str, str] = {}

    @property
    def keys(self) -> JsonKeys:
        """What the slice has shown so far."""
        return JsonKeys(spellings=tuple(self._spellings), clashing=tuple(sorted(self._clashing)), columns=self._columns)

    def learn(self, record: Sequence[str]) -> bool:
        """Notes one record's keys. True if a key of an earlier record now belongs in another column."""
        clashing = {key for key, count in Counter(map(_folded, record)).items() if count > 1}
        new = [key for key in record if key not in self._spellings]
        if not new and clashing <= self._clashing:
            return False
        self._spellings |= dict.fromkeys(new)
        self._clashing |= clashing
        if not self._clashing and not self._others.clashing:
            return False
        before, self._columns = self._columns, columns_for(self.keys, unite_keys([self._others, self.keys]))
        return before != {key: name for key, name in self._columns.items() if key not in new}

    def names(self, record: Sequence[str]) -> list[str]:
        """The column of each key, before `rename`."""
        return [self._columns.get(key) or _name(key) for key in record]


def _name(key: str) -> str:
    return tidy_name(key) or "column1"


def _folded(key: str) -> str:
    return _name(key).lower()
