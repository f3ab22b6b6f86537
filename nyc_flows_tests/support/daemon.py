"""Does what Dagster's daemon does, in the test's own process and one step at a time."""

import logging
import time
from contextlib import contextmanager
from types import SimpleNamespace

import dagster as dg
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import execute_run
from dagster._core.execution.backfill import PartitionBackfill
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import InProcessWorkspaceLoadTarget
from dagster._daemon.backfill import execute_backfill_iteration

from nyc_flows.orchestration.automation import sensors
from nyc_flows_tests.support.orchestration import key

LOG = logging.getLogger(__name__)


class Daemon:
    """Evaluates a flow's sensor and schedule, with a clock that can be put forward."""

    def __init__(self, stage, monkeypatch, flow="f", definitions=None):
        self.stage, self.flow, self.cursor, self.ahead = stage, flow, None, 0
        self.definitions = definitions or stage.definitions
        monkeypatch.setattr(sensors, "time", SimpleNamespace(time=lambda: time.time() + self.ahead))
        self.reload()

    def reload(self):
        self.repository = self.definitions().get_repository_def()

    def tick(self, after=0):
        """The names that the sensor asks to run."""
        self.ahead += after
        context = dg.build_sensor_context(self.stage.instance, self.cursor, repository_def=self.repository)
        result = self.repository.get_sensor_def(f"{self.flow}_sensor").evaluate_tick(context)
        self.cursor = result.cursor
        return self._requested(result)

    def cron(self):
        context = dg.build_schedule_context(self.stage.instance, repository_def=self.repository)
        return self._requested(self.repository.get_schedule_def("f__trips_schedule").evaluate_tick(context))

    def _requested(self, result):
        self.skipped = result.skip_message
        self.request = result.run_requests[0] if result.run_requests else None
        return {key.path[1] for key in self.request.asset_selection} if self.request else set()

    def requested_job(self):
        request = self.request
        return self.repository.get_maybe_subset_job_def(
            f"{self.flow}_job", None, frozenset(request.asset_selection), frozenset(request.asset_check_keys)
        )

    def execute(self):
        """Carries out the last request."""
        return self.requested_job().execute_in_process(
            self.request.run_config, instance=self.stage.instance, tags=self.request.tags, raise_on_error=False
        )

    def materialize(self, *names, **tags):
        """What the UI's Materialize button launches. It checks no partition key."""
        job = self.repository.get_maybe_subset_job_def("__ASSET_JOB", None, frozenset(map(key, names)))
        tags = {f"dagster/{name}": value for name, value in tags.items()}
        run = self.stage.instance.create_run_for_job(job, tags=tags, asset_selection=frozenset(map(key, names)))
        return execute_run(InMemoryJob(job), run, self.stage.instance)

    def start(self):
        """A run of the flow that has begun, and whose process is somewhere else."""
        job = self.repository.get_job(f"{self.flow}_job")
        return self.stage.instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags=job.run_tags)


@contextmanager
def workspace_in_process(instance, service):
    """A workspace with one service of the project that NYC_FLOWS_PROJECT names."""
    target = LoadableTargetOrigin(module_name="nyc_flows.definitions", attribute=f"service_{service}")
    origin = InProcessCodeLocationOrigin(target, location_name=service)
    with WorkspaceProcessContext(instance, InProcessWorkspaceLoadTarget(origin)) as workspace:
        yield workspace


def run_backfill(stage, workspace, names, partitions, between_runs=lambda: None):
    """Drives a backfill to its end, and gives its status and its runs. Without `partitions` it takes them all."""
    instance = stage.instance
    backfill = PartitionBackfill.from_asset_partitions(
        backfill_id="backfill",
        asset_graph=workspace.create_request_context().asset_graph,
        partition_names=partitions,
        asset_selection=[key(name) for name in names],
        backfill_timestamp=time.time(),
        tags={},
        dynamic_partitions_store=instance,
        all_partitions=partitions is None,
        title=None,
        description=None,
        run_config=None,
    )
    instance.add_backfill(backfill)
    done = []
    while instance.get_backfill("backfill").status.value == "REQUESTED":
        assert not any(execute_backfill_iteration(workspace, LOG))
        for run in reversed(instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED]))):
            repository = stage.definitions(run.remote_job_origin.location_name).get_repository_def()
            job = repository.get_maybe_subset_job_def(
                run.job_name, None, run.asset_selection, run.asset_check_selection
            )
            assert execute_run(InMemoryJob(job), run.with_status(dg.DagsterRunStatus.STARTING), instance).success
            done.append(run)
            between_runs()
    return instance.get_backfill("backfill").status.value, done
