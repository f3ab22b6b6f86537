"""Who may write to a target. Each receipt names its owner, and everyone else needs `--take-over`."""

import socket
from dataclasses import dataclass
from pathlib import Path

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import Record
from nyc_flows.model.ref import Ref
from nyc_flows.spec.components import Write
from nyc_flows.spec.project import Project
from nyc_flows.store.identity import StoreIdentity


class Owner(Record):
    """The write connector that a target belongs to, as the target's receipt records it."""

    connector: Ref
    project: Path
    machine: str
    """The name of the machine on which `project` and `target_path` are."""
    store_id: str
    store_url: str
    store_host: str
    target_path: Path | None
    """Where the target was, if it is a local folder or database file."""

    def __str__(self) -> str:
        return f"{self.connector} of the project {self.project} on {self.machine}, with the store {self.store_url}"


class TargetOwnedError(FlowsError):
    """A target belongs to another project or store."""

    quotes_data = False

    def __init__(self, target: str, owner: Owner) -> None:
        super().__init__(
            f"{target} belongs to {owner}. Nothing was written. Give this connector another target, or run with "
            "--take-over to make it the owner and replace what is there."
        )
        self.target = target
        self.owner = owner


@dataclass(frozen=True)
class Claim:
    """The connector that wants to write to a target, and what is known of the one that wrote there last."""

    target: str
    """The target's name for the user."""
    claimant: Owner
    former_store_ids: tuple[str, ...]
    """The ids that the claimant's store had before it was moved."""
    owner: Owner | None
    """None if the target has no receipt, or one from before receipts named their owner."""
    owners_project_is_gone: bool
    """The owner's project was on this machine, and its folder no longer holds a project."""
    target_is_a_copy: bool
    """The receipt was copied here with the target, and the owner's own target is still in its place."""


def observe_claim(
    project: Project, write: Write, store: StoreIdentity, owner: Owner | None, target: str, target_path: Path | None
) -> Claim:
    """Gather what `check_claim` needs to know about `owner`, whom the target's receipt names."""
    claimant = Owner(
        connector=write.ref,
        project=project.root,
        machine=socket.gethostname(),
        store_id=store.id,
        store_url=store.place.url,
        store_host=store.place.host,
        target_path=target_path,
    )
    local_owner = owner if owner and owner.machine == claimant.machine else None
    return Claim(
        target=target,
        claimant=claimant,
        former_store_ids=store.former_ids,
        owner=owner,
        owners_project_is_gone=local_owner is not None and _is_gone(local_owner.project / "project.yaml"),
        target_is_a_copy=local_owner is not None and _both_exist_apart(local_owner.target_path, target_path),
    )


def check_claim(claim: Claim, *, take_over: bool) -> None:
    """Raise TargetOwnedError unless the claimant may write to the target."""
    owner = claim.owner
    if owner is None or take_over or claim.target_is_a_copy:
        return
    if not (_has_owners_store(claim, owner) and _is_owners_project(claim, owner)):
        raise TargetOwnedError(claim.target, owner)


def must_record_owner(claim: Claim) -> bool:
    """Whether the receipt must be written again, even if the data is up to date, to name the claimant.

    Another machine or checkout is no reason. A sensor and its runs often have different ones, and would never settle.
    """
    owner, claimant = claim.owner, claim.claimant
    return (
        owner is None
        or claim.owners_project_is_gone
        or claim.target_is_a_copy
        or owner.connector != claimant.connector
        or owner.store_id != claimant.store_id
        or owner.store_url != claimant.store_url
    )


def _has_owners_store(claim: Claim, owner: Owner) -> bool:
    claimant = claim.claimant
    rebuilt_in_place = (owner.store_url, owner.store_host) == (claimant.store_url, claimant.store_host)
    return rebuilt_in_place or owner.store_id in (claimant.store_id, *claim.former_store_ids)


def _is_owners_project(claim: Claim, owner: Owner) -> bool:
    """Tells projects that share a store apart."""
    claimant = claim.claimant
    if str(owner.connector).lower() == str(claimant.connector).lower():
        # In one store a name stands for one component, whichever checkout of the project runs it.
        return True
    # The connector was renamed, or it is another project's. Containers often give unrelated projects the same path, so
    # on another machine the flow's name must agree too.
    same_flow = owner.connector.flow.lower() == claimant.connector.flow.lower()
    same_folder = owner.project == claimant.project and (owner.machine == claimant.machine or same_flow)
    return same_folder or claim.owners_project_is_gone


def _is_gone(file: Path) -> bool:
    try:
        return not file.exists()
    except OSError:
        # Such as another user's folder, which we may not enter.
        return False


def _both_exist_apart(first: Path | None, second: Path | None) -> bool:
    try:
        return first is not None and second is not None and not first.samefile(second)
    except OSError:
        return False
