"""Mirrors a table as files.

A run first writes its goal into the receipt by compare-and-swap. It read the table after the receipt, so the goal
there is always the newest. It confirms the goal before each batch of changes, and stops once another has replaced it.
Should a late write slip through, its version is not the one in the receipt, and whoever runs next mends it.
"""

import json
import tempfile
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from nyc_flows.connections.open import open_objects
from nyc_flows.engines.open import open_engine
from nyc_flows.model.errors import TransientError
from nyc_flows.model.manifest import Content, Manifest
from nyc_flows.model.outcome import Delivery
from nyc_flows.model.plan import Plan, RunOptions
from nyc_flows.spec.components import Write
from nyc_flows.spec.project import Project
from nyc_flows.store.store import Store
from nyc_flows.write.files import names
from nyc_flows.write.files.layout import layout_of
from nyc_flows.write.files.plan import plan_export
from nyc_flows.write.files.receipt import Destination, Part, Receipt, Written
from nyc_flows.write.files.slices import ExportSlice


def pending(project: Project, write: Write, manifest: Manifest) -> Plan:
    destination, content = _destination(project, write), manifest.content
    receipt, _ = destination.receipt()
    layout = layout_of(write, content.columns, content.ordered)
    plan = plan_export(content, layout, write.spec.manifest, receipt, destination.ours())
    return Plan(plan.reasons, None if plan.work and layout.fields else len(plan.work), plan.goal)


def deliver(
    project: Project, write: Write, store: Store, latest: Callable[[], Manifest], options: RunOptions
) -> Delivery:
    destination = _destination(project, write)
    found, tag = destination.receipt()
    content = latest().content
    layout = layout_of(write, content.columns, content.ordered)
    receipt = Receipt() if options.full else found
    plan = plan_export(content, layout, write.spec.manifest, receipt, destination.ours())
    if not plan.reasons and receipt.delivered_at:
        return Delivery(destination.url(), content.rows, len(_files(receipt.parts)), 0, False, receipt.delivered_at)

    destination.swap(found.model_copy(update={"goal": plan.goal, "delivered_at": None}), tag)
    tasks = [ExportSlice(store, destination, plan.goal, layout, work) for work in plan.work]
    results = list(open_engine(project.table(write.ref).engine).run(tasks)) if tasks else []
    parts = {**plan.kept, **{work.name: part for work, (part, _) in zip(plan.work, results, strict=True)}}
    listing = _listing(write, content, _files(parts)) if write.spec.manifest else None
    tidied, delivered_at = _finish(destination, plan.goal, parts, listing)
    computed = sum(written for _, written in results)
    return Delivery(destination.url(), content.rows, len(_files(parts)), computed, tidied or computed > 0, delivered_at)


def _finish(
    destination: Destination, goal: str, parts: dict[str, Part], listing: bytes | None
) -> tuple[bool, datetime]:
    """Writes the manifest, removes what no longer belongs and closes the receipt. Tells whether any file changed."""
    listed, files = destination.ours(), _files(parts)
    destination.confirm(goal)
    if missing := files.keys() - listed.keys():
        hint = "If nobody deleted it, the engine's machines do not share that folder."
        raise TransientError(f"{destination.url(min(missing))} was written and is not there. {hint}")
    version = _put_manifest(destination, listing) if listing else None
    stale = listed.keys() - files.keys() - ({names.MANIFEST} if listing else set())
    destination.delete(sorted(stale))
    now = datetime.now(UTC)
    receipt = Receipt(goal=goal, delivered_at=now, parts=parts, manifest_version=version)
    destination.swap(receipt, destination.confirm(goal))
    return bool(stale) or version != listed.get(names.MANIFEST), now


def _listing(write: Write, content: Content, files: Mapping[str, Written]) -> bytes:
    listing = {
        "format": write.spec.format,
        "columns": [column._asdict() for column in content.columns],
        "rows": content.rows,
        "files": [{"key": key, "rows": file.rows, "bytes": file.size} for key, file in sorted(files.items())],
    }
    return json.dumps(listing, indent=2, ensure_ascii=False).encode()


def _put_manifest(destination: Destination, listing: bytes) -> str:
    with tempfile.TemporaryDirectory(prefix="nyc-flows-") as scratch:
        file = Path(scratch, names.MANIFEST)
        file.write_bytes(listing)
        return destination.put(file, names.MANIFEST).version


def _files(parts: Mapping[str, Part]) -> dict[str, Written]:
    return {key: file for part in parts.values() for key, file in part.files.items()}


def _destination(project: Project, write: Write) -> Destination:
    return Destination(open_objects(project.connection(write.spec.connection)), write.spec.folder)
