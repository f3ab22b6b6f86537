import asyncio
import functools
import shutil
import tempfile
from pathlib import Path

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from nyc_flows.model.plan import RunOptions
from nyc_flows.orchestration import launch
from nyc_flows.orchestration.instance import open_instance
from nyc_flows.orchestration.locations import service_definitions
from nyc_flows_tests.support.site import Site

FLOW = """
read:
  trips: {connection: src, prefix: trips/, refresh: 10m}
  zones: {connection: src, match: zones.csv, refresh: manual}
write:
  export: {input: total, connection: out, prefix: total}
feed:
  totals: {input: total, access: all}
"""


def key(name):
    return dg.AssetKey(name.split("."))


class Stage:
    """A site with a small flow, and the Dagster instance that its runs go to."""

    def __init__(self, site):
        self.site = site
        self.flow()
        self.month("2016-01", 3, 4)
        self.month("2016-02", 5)
        site.write("src/zones.csv", "zone\nHarlem\n")
        shutil.copytree(Path(_empty_history().name, ".nyc_flows"), site.root / ".nyc_flows")
        self.instance = open_instance(site.load())

    def flow(self, yaml=FLOW):
        self.site.flow(yaml, total="select day, sum(fare) as fare from {{trips}} group by day")

    def month(self, month, *fares):
        rows = "".join(f"{month}-{day:02},{fare}\n" for day, fare in enumerate(fares, 1))
        self.site.write(f"src/trips/{month}.csv", f"day,fare\n{rows}")

    def run(self, *names, report=lambda ref, outcome: None, **options):
        project = self.site.load()
        outcomes = launch.run(project, project.select(names), RunOptions(**options), report)
        return {str(ref): outcome for ref, outcome in outcomes.items()}

    def definitions(self, service="team"):
        return service_definitions(self.site.load(), [service])

    def last(self, name):
        event = self.instance.get_latest_materialization_event(key(name))
        return event and event.asset_materialization

    def metadata(self, name):
        return self.last(name).metadata

    def events(self, kind):
        """Of the latest run."""
        return [
            entry.dagster_event for entry in self.instance.all_logs(self.instance.get_runs(limit=1)[0].run_id, kind)
        ]

    def steps(self):
        return [event.step_key for event in self.events(dg.DagsterEventType.STEP_START)]

    def partitions(self, name):
        partitions = dg.DynamicPartitionsDefinition(name=f"{name.partition('.')[0]}_months")
        keys = self.instance.get_dynamic_partitions(partitions.name)
        statuses = self.instance.get_status_by_partition(key(name), keys, partitions)
        return {month: status and status.value for month, status in statuses.items()}

    def shown_result(self, name, check_name):
        """A check's latest result, if the UI would show it."""
        check = dg.AssetCheckKey(key(name), check_name)
        record = self.instance.event_log_storage.get_latest_asset_check_execution_by_key([check]).get(check)
        if not record or not asyncio.run(record.targets_latest_materialization(LoadingContextForTest(self.instance))):
            return None
        return record.evaluation

    def health(self, name):
        """The state and message of the check `status`."""
        if not (result := self.shown_result(name, "status")):
            return None
        assert result.passed == (result.metadata["state"].value == "ok")
        return result.metadata["state"].value, result.metadata["message"].value

    def states(self, *names):
        return [(self.health(name) or [None])[0] for name in names]

    def is_shown_as_failed(self, name):
        """By the rule of Dagster's UI: the latest run that planned it failed, and did not materialize it."""
        run = self.instance.get_run_by_id(self.instance.get_latest_planned_materialization_info(key(name)).run_id)
        last = self.instance.get_latest_materialization_event(key(name))
        return bool(run and run.is_failure and not (last and last.run_id == run.run_id))

    def unsynced(self):
        """The names that Dagster's own resolver calls unsynced."""
        project = self.site.load()
        graph = service_definitions(project, project.services).resolve_asset_graph()
        resolver = CachingStaleStatusResolver(self.instance, graph, LoadingContextForTest(self.instance))
        return {k.path[1] for k in graph.materializable_asset_keys if resolver.get_status(k).value == "STALE"}


@functools.cache
def _empty_history():
    """Copying Dagster's empty databases is much cheaper than creating them for each test."""
    folder = tempfile.TemporaryDirectory(prefix="nyc-flows-tests-")
    open_instance(Site(Path(folder.name)).load()).dispose()
    return folder
