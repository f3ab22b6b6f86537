"""What the steps of one run share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import dagster as dg

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.outcome import Outcome
from nyc_flows.model.plan import RunOptions
from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.liveness import heartbeat
from nyc_flows.orchestration.watch import current_project
from nyc_flows.runner.update import Candidate
from nyc_flows.spec.project import Project

T = TypeVar("T")

Report = Callable[[Ref, Outcome | None], None]
"""Hears None when a component's step starts, and its outcome when it ends."""


@dataclass(frozen=True)
class Session:
    project: Project
    options: RunOptions
    report: Report = lambda ref, outcome: None
    prepared: dict[Ref, Candidate | FlowsError] = field(default_factory=dict)
    """Tables that were computed just before the run, to see whether it needs them."""

    def attempt(self, ref: Ref, action: Callable[[], T]) -> T:
        try:
            return action()
        except FlowsError as error:
            failure = self.fail(ref, error)
        # Raised out here, it has no chained exception, whose text Dagster would store and which may hold a secret.
        raise failure

    def fail(self, ref: Ref, error: FlowsError) -> dg.Failure:
        message = self.project.secrets.redact(str(error))
        self.report(ref, Outcome(ref, "error", error=message))
        return dg.Failure(message, allow_retries=False)


def project_session(root: Path) -> dg.ResourceDefinition:
    """A session on the project's files as they are when the run starts."""
    switches = {
        "full": "Compute or deliver everything again.",
        "allow_deletions": "Let a source lose most of its objects, this once.",
        "take_over": "Claim export targets that another project or store wrote.",
    }
    settings = {name: dg.Field(bool, default_value=False, description=text) for name, text in switches.items()}

    @dg.resource(config_schema=settings)
    def session(context: dg.InitResourceContext) -> Iterator[Session]:
        yield from _alive(context, Session(current_project(root), RunOptions(**context.resource_config)))

    return session


def given_session(given: Session) -> dg.ResourceDefinition:
    @dg.resource
    def session(context: dg.InitResourceContext) -> Iterator[Session]:
        yield from _alive(context, given)

    return session


def _alive(context: dg.InitResourceContext, session: Session) -> Iterator[Session]:
    assert context.instance and context.run
    with heartbeat(context.instance, context.run.run_id):
        yield session
