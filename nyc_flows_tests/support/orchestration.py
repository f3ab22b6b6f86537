import dagster as dg

from nyc_flows.model.plan import RunOptions
from nyc_flows.orchestration import launch
from nyc_flows.orchestration.instance import open_instance
from nyc_flows.orchestration.locations import service_definitions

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
