"""The name by which every layer refers to a component."""

from typing import NamedTuple


class Ref(NamedTuple):
    """A component's name, in the letter case that its flow wrote it in."""

    flow: str
    name: str

    def __str__(self) -> str:
        return f"{self.flow}.{self.name}"
