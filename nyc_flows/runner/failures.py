"""Remembers a component's failure until it recovers, and tells those affected once of each."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.ref import Ref
from nyc_flows.spec.connections import WebhookConnection
from nyc_flows.spec.project import Project
from nyc_flows.store.notes import Failure, failure_note
from nyc_flows.store.store import Store

_FIRST_WAIT = timedelta(seconds=30)
_LONGEST_WAIT = timedelta(hours=1)
_LONGEST_TEXT = 3000

_log = logging.getLogger(__name__)


def retry_at(failure: Failure) -> datetime:
    return failure.at + min(_FIRST_WAIT * 2 ** min(failure.attempts - 1, 16), _LONGEST_WAIT)


def record_failure(project: Project, store: Store, ref: Ref, message: str, settings: str, cause: str) -> None:
    note = failure_note(store, ref)
    try:
        last, tag = note.read_tagged()
        again = last.attempts if last and (last.settings, last.cause) == (settings, cause) else 0
        told = last.told if last else ()
        untold = [name for name in _webhooks(project, ref) if name not in told]
        failure = Failure(
            message=message,
            at=datetime.now(UTC),
            attempts=again + 1,
            settings=settings,
            cause=cause,
            told=(*told, *untold),
        )
        # Of two racing runs only one gets past this, so only one posts.
        note.swap(failure, tag)
        if unreached := _post(project, untold, f"{ref} failed: {message}"):
            note.write(failure.model_copy(update={"told": tuple(n for n in failure.told if n not in unreached)}))
    except FlowsError as error:
        _log.warning("Could not record the failure of %s: %s", ref, project.secrets.redact(str(error)))


def record_success(project: Project, store: Store, ref: Ref) -> None:
    note = failure_note(store, ref)
    last, tag = note.read_tagged()
    if last:
        note.swap(None, tag)
        _post(project, last.told, f"{ref} has recovered.")


def _webhooks(project: Project, ref: Ref) -> list[str]:
    affected = dict.fromkeys(project.downstream([ref])).keys()
    flows = dict.fromkeys(component.flow for component in affected)
    flows |= dict.fromkeys(f.name for f in project.flows.values() if not affected.isdisjoint(f.subscriptions.values()))
    return list(dict.fromkeys(name.lower() for flow in flows for name in project.flows[flow].notify))


def _post(project: Project, webhooks: Iterable[str], text: str) -> list[str]:
    """Gives the webhooks that could not be reached."""
    from nyc_flows.connections.webhook import post

    # Slack would take <!channel> or <url|label> in a row's value as markup.
    inert = text[:_LONGEST_TEXT].replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    unreached = []
    for name in webhooks:
        try:
            if isinstance(webhook := project.connection(name), WebhookConnection):
                post(webhook, {"text": inert, "mrkdwn": False, "unfurl_links": False})
        except FlowsError as error:
            _log.warning("Could not notify %s: %s", name, project.secrets.redact(str(error)))
            unreached.append(name)
    return unreached
