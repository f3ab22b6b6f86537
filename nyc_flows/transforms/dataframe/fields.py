"""The columns of a frame, and how a name or a `frame.column` finds one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from nyc_flows.model.errors import FlowsError, suggest


@dataclass(frozen=True)
class FieldIdentity:
    """Identifies a column of one particular frame."""

    step: str
    sql: str


@dataclass(frozen=True)
class FrameField:
    """A column of a frame, or an expression that is about to become one."""

    name: str
    sql: str
    """How the next step's SQL refers to it."""
    history: tuple[FieldIdentity, ...] = ()
    """What it has been in each frame so far, newest first. `frame.name` finds it by these after a join."""
    qualifier: str = ""
    """The alias of its frame."""
    hidden: bool = False
    """It is a key that a join by name merged away, so only a qualified name finds it."""
    generated: bool = False
    """It is one of several columns that the same call gives, as posexplode does."""

    def renamed(self, name: str) -> "FrameField":
        """The same column under another name."""
        return replace(self, name=name)


def find_field(fields: Sequence[FrameField], name: str, qualifier: str = "") -> FrameField:
    """The one field of that name, in any letter case. `qualifier` is the alias of its frame."""
    if qualifier:
        in_scope = [field for field in fields if field.qualifier.lower() == qualifier.lower()]
    else:
        in_scope = [field for field in fields if not field.hidden]
    found = [field for field in in_scope if field.name.lower() == name.lower()]
    if not found:
        raise FlowsError(f"There is no column '{name}'.{suggest(name, (field.name for field in in_scope))}")
    return _only(found)


def find_descendant(fields: Sequence[FrameField], ancestor: FieldIdentity, name: str) -> FrameField:
    """The field that an earlier frame's column has become.

    In a join of a frame with one made from it, both sides descend from that column. The nearer one is meant.
    """
    found = [field for field in fields if ancestor in field.history]
    if not found:
        raise FlowsError(f"The column '{name}' is from another DataFrame, or has been replaced. Use F.col('{name}').")
    nearest = min(field.history.index(ancestor) for field in found)
    return _only([field for field in found if field.history.index(ancestor) == nearest])


def fields_of_alias(fields: Sequence[FrameField], alias: str) -> list[FrameField]:
    """The fields that come from the frame with this alias."""
    found = [field for field in fields if field.qualifier.lower() == alias.lower()]
    if not found:
        raise FlowsError(f"No DataFrame here has the alias '{alias}'. Name a struct's fields one by one.")
    return found


def _only(found: Sequence[FrameField]) -> FrameField:
    if len(found) > 1:
        advice = "Join by name, or take the column from its own DataFrame, as in left['name']."
        raise FlowsError(f"More than one column is called '{found[0].name}'. {advice}")
    return found[0]
