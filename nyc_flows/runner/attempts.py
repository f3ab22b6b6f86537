"""Runs one step of a component: retries what may pass, and turns the rest into a recorded, readable failure."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from nyc_flows.connections.objects import MissingObjectError
from nyc_flows.model.errors import ConflictError, FlowsError, Location, TransientError
from nyc_flows.read import sync
from nyc_flows.runner.checks import CheckError
from nyc_flows.runner.failures import record_failure
from nyc_flows.runner.job import Job
from nyc_flows.runner.sources import read_inputs, settings_digest
from nyc_flows.spec.components import Component, Read, Transform
from nyc_flows.spec.project import Project
from nyc_flows.sql.query import view_name
from nyc_flows.store.store import Store
from nyc_flows.store.tables import read_snapshot

T = TypeVar("T")

RETRY_WAITS = (1.0, 2.0, 4.0)
# A conflict means that another run made progress, so the next try needs no wait.
_CONFLICT_WAITS = (0.0,) * 5 + (0.5,) * 5


def attempt(project: Project, store: Store, component: Component, step: Callable[[], T]) -> T:
    waits, conflict_waits = iter(RETRY_WAITS), iter(_CONFLICT_WAITS)
    while True:
        try:
            return step()
        except (ConflictError, MissingObjectError) as error:
            fault, wait = explain(project, component, error), next(conflict_waits, None)
        except Exception as error:
            fault = explain(project, component, error)
            wait = next(waits, None) if isinstance(error, TransientError) else None
        if wait is None:
            record_failure(project, store, component.ref, str(fault), *_circumstances(project, store, component))
            # Raised out here, so that it drags along no earlier exception with a secret in it.
            raise fault
        time.sleep(wait)


@contextmanager
def explained(project: Project, component: Component) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise explain(project, component, error) from None


def explain(project: Project, component: Component, error: Exception) -> FlowsError:
    """`error` in words for the user, with no secret in it."""
    if isinstance(error, FlowsError):
        message = str(error)
    elif type(error).__module__.lstrip("_").startswith("duckdb"):
        file = component.file if isinstance(component, Transform) else None
        message = f"{Location(file) if file else component.locate()}: {_engine_message(error)}"
    elif isinstance(error, OSError) and error.strerror:
        message = f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
    else:
        message = f"{type(error).__name__}: {error}"
    message = project.secrets.redact(message)
    return CheckError(message, error.results) if isinstance(error, CheckError) else FlowsError(message)


def _engine_message(error: Exception) -> str:
    if unwritten := re.search(r'Could not write file \\?"(.+?)\\?": ([^"\n]+)', str(error)):
        return f"Cannot write {unwritten[1]}: {unwritten[2]}."
    # The rest quotes SQL that the user did not write.
    message = re.split(r"\n+LINE \d+:|\n+Possible solutions:", str(error))[0].replace(view_name(""), "")
    if type(error).__name__ == "OutOfMemoryException":
        return f"{message} Raise the engine's memory_limit, or free the disk that holds TMPDIR."
    return message


def _circumstances(project: Project, store: Store, component: Component) -> tuple[str, str]:
    """The digests by which a sensor tells whether a failure is worth another try at once."""
    settings = cause = ""
    try:
        settings = settings_digest(project, component, read_inputs(project, store, component).values())
        if isinstance(component, Read):
            built = read_snapshot(store, component.ref).manifest
            cause = sync.pending(Job(project, component, store, built.content if built else None)).goal
    except Exception:
        # Most likely the fault that is being recorded. The digests so far are what a sensor will find too.
        return settings, cause
    return settings, cause
