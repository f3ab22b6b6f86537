"""What an export lacks, from its table, its receipt and a listing. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass

from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import Content, DataFile
from nyc_flows.write.files import names
from nyc_flows.write.files.layout import Layout
from nyc_flows.write.files.receipt import Part, Receipt, Written


@dataclass(frozen=True)
class Work:
    """A slice that must be looked at."""

    name: str
    recipe: str
    files: tuple[DataFile, ...]
    intact: Mapping[str, Written]
    """Its files at the destination that are still as they were written."""


@dataclass(frozen=True)
class Plan:
    goal: str
    kept: Mapping[str, Part]
    work: tuple[Work, ...]
    reasons: tuple[str, ...]
    """Empty when there is nothing to do."""


def plan_export(content: Content, layout: Layout, manifest: bool, receipt: Receipt, listed: Mapping[str, str]) -> Plan:
    slices, form = _slices(content), digest(layout)
    recipes = {name: digest(form, [file.key for file in files]) for name, files in slices.items()}
    kept: dict[str, Part] = {}
    work = []
    for name, recipe in recipes.items():
        part = receipt.parts.get(name, Part(recipe="", files={}))
        intact = {key: file for key, file in part.files.items() if listed.get(key) == file.version}
        if part.recipe == recipe and intact == part.files:
            kept[name] = part
        else:
            work.append(Work(name, recipe, slices[name], intact))
    goal = digest(sorted(recipes.items()), manifest)
    return Plan(goal, kept, tuple(work), _reasons(goal, receipt, listed))


def _slices(content: Content) -> dict[str, tuple[DataFile, ...]]:
    # An order runs through the whole table, and an empty table still gets a file that shows its columns.
    if content.ordered or not content.files:
        return {"all": content.files}
    return {part.key: part.files for part in content.slices if part.files}


def _reasons(goal: str, receipt: Receipt, listed: Mapping[str, str]) -> tuple[str, ...]:
    if not receipt.goal:
        return ("not delivered yet",)
    if receipt.goal != goal:
        return ("the table or the settings changed",)
    if receipt.delivered_at is None:
        return ("the last delivery did not finish",)
    recorded = {key: file.version for part in receipt.parts.values() for key, file in part.files.items()}
    if receipt.manifest_version:
        recorded[names.MANIFEST] = receipt.manifest_version
    faults = {
        "deleted at the destination": recorded.keys() - listed.keys(),
        "altered at the destination": {key for key in recorded.keys() & listed.keys() if recorded[key] != listed[key]},
        "left by an earlier run": listed.keys() - recorded.keys(),
    }
    return tuple(
        f"{min(keys)}{f' and {len(keys) - 1} more' if len(keys) > 1 else ''} {fault}"
        for fault, keys in faults.items()
        if keys
    )
