"""Small records about a component's runs, kept in the store so that every machine sees them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from nyc_flows.model.manifest import Record
from nyc_flows.model.ref import Ref
from nyc_flows.model.schema import Schema
from nyc_flows.store.store import Store

R = TypeVar("R", bound=Record)


class Failure(Record):
    """The last attempt failed."""

    message: str
    at: datetime
    attempts: int
    settings: str
    """A digest of the code, settings and input versions that failed."""
    cause: str
    """For a connector, a digest of what its source or destination held."""
    told: tuple[str, ...] = ()
    """The webhooks that have heard of it."""


class Handover(Record):
    """What a write connector last delivered, or a feed last published."""

    settings: str
    """A digest of the settings and the table's data version."""
    data_version: str
    columns: Schema
    rows: int
    slices: int
    target: str | None
    at: datetime


@dataclass(frozen=True)
class Note(Generic[R]):
    store: Store
    key: str
    model: type[R]

    def read(self) -> R | None:
        return self.read_tagged()[0]

    def read_tagged(self) -> tuple[R | None, str | None]:
        """The record, and the tag that `swap` needs."""
        data, tag = self.store.objects.read(self.key) or (b"", None)
        return (self.model.model_validate_json(data) if data else None), tag

    def write(self, record: R) -> None:
        self.store.objects.write(self.key, record.model_dump_json().encode())

    def swap(self, record: R | None, tag: str | None) -> None:
        self.store.objects.swap(self.key, record.model_dump_json().encode() if record else b"", tag)


def notes_folder(ref: Ref) -> str:
    return f"_nyc/{ref.flow}/{ref.name}/".lower()


def failure_note(store: Store, ref: Ref) -> Note[Failure]:
    return Note(store, f"{notes_folder(ref)}failure.json", Failure)


def handover_note(store: Store, ref: Ref) -> Note[Handover]:
    return Note(store, f"{notes_folder(ref)}handover.json", Handover)
