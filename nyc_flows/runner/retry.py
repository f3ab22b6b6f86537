"""Tries a step again after an error that may pass, and records the failure when it gives up."""

import time
from collections.abc import Callable
from typing import TypeVar

from nyc_flows.connections.objects import MissingObjectError
from nyc_flows.engines.interruption import raise_if_interrupted
from nyc_flows.model.errors import ConflictError, SupersededError, TransientError
from nyc_flows.model.ref import Ref
from nyc_flows.runner.explain import explain
from nyc_flows.runner.failures import Circumstances, record_failure
from nyc_flows.spec.project import Project

T = TypeVar("T")

RETRY_WAITS = (1.0, 2.0, 4.0)
# A conflict means that another run made progress, so the next try needs no wait.
_CONFLICT_WAITS = (0.0,) * 5 + (0.5,) * 5


def with_retries(project: Project, ref: Ref, attempt: Callable[[Circumstances], T]) -> T:
    """The result of `attempt`, which notes in its argument what it is working from. Raises only FlowsError."""
    waits, conflict_waits = iter(RETRY_WAITS), iter(_CONFLICT_WAITS)
    while True:
        circumstances = Circumstances()
        try:
            return attempt(circumstances)
        except Exception as raised:
            # A step that was told to stop has not failed, so nothing is recorded or posted.
            raise_if_interrupted()
            error = explain(project, project.components[ref], raised)
        # From here on we are outside the handler, so the error drags along no earlier one with a secret in it.
        if isinstance(error, SupersededError):
            # The component is in good order. It is this run that is out of date.
            raise error
        if isinstance(error, ConflictError | MissingObjectError):
            wait = next(conflict_waits, None)
        else:
            wait = next(waits, None) if isinstance(error, TransientError) else None
        if wait is None:
            record_failure(project, ref, error, circumstances)
            raise error
        time.sleep(wait)
