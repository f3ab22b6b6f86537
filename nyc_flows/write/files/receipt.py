"""The record at an export's destination, and the only way that it and the files there are changed."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from nyc_flows.connections.folder import Folder, is_draft
from nyc_flows.connections.objects import Entry, Objects
from nyc_flows.model.errors import ConflictError
from nyc_flows.model.manifest import Record
from nyc_flows.write.files import names
from nyc_flows.write.receipts import Versioned, parse_receipt


class Written(Record):
    """A fact that stays true whoever writes next: the object of this version holds these rows."""

    version: str
    size: int
    rows: int
    fingerprint: str
    """Of the rows and the layout."""


class Part(Record):
    """The files made from one slice."""

    recipe: str
    files: dict[str, Written]


class Receipt(Versioned):
    goal: str = ""
    """A digest of the table and settings that the newest run set out to deliver. A run with another goal stops."""
    delivered_at: datetime | None = None
    """None while that run is under way, or if it died."""
    parts: dict[str, Part] = {}
    manifest_version: str | None = None


@dataclass(frozen=True)
class Destination:
    """An export's folder. Its keys are relative to that folder."""

    objects: Objects
    folder: str

    def url(self, key: str = "") -> str:
        return self.objects.url(self.folder + key)

    def receipt(self) -> tuple[Receipt, str | None]:
        """With the tag that `swap` needs. A missing or damaged receipt vouches for nothing."""
        data, tag = self.objects.read(self.folder + names.RECEIPT) or (b"{}", None)
        return parse_receipt(Receipt, data, self.url(names.RECEIPT)) or Receipt(), tag

    def swap(self, receipt: Receipt, tag: str | None) -> None:
        self.objects.swap(self.folder + names.RECEIPT, receipt.model_dump_json().encode(), tag)

    def confirm(self, goal: str) -> str | None:
        """The receipt's tag, unless a run with another goal has taken over."""
        receipt, tag = self.receipt()
        if receipt.goal != goal:
            raise ConflictError(f"A newer run took over the export to {self.url()}.")
        return tag

    def ours(self) -> dict[str, str]:
        """The version of each file that some run of a write connector put here."""
        listed = {entry.key.removeprefix(self.folder): entry.version for entry in self.objects.entries(self.folder)}
        return {key: version for key, version in listed.items() if names.is_ours(key) or is_draft(key)}

    def put(self, file: Path, key: str) -> Entry:
        return self.objects.put(file, self.folder + key)

    def delete(self, keys: Iterable[str]) -> None:
        whole = [self.folder + key for key in keys]
        self.objects.delete(whole)
        if isinstance(self.objects, Folder):
            self.objects.prune(whole, self.folder)
