"""Pauses, failures, retries and what `plan` says of them."""

from datetime import timedelta

import duckdb
import pytest

from nyc_flows.connections.folder import Folder
from nyc_flows.model.errors import TransientError
from nyc_flows.model.ref import Ref
from nyc_flows.runner import failures
from nyc_flows.runner.explain import explain
from nyc_flows.store.leases import lease
from nyc_flows.store.store import Store

MARCH = "t,zone,fare,note\n2016-03-01 00:00:00,1,1.5,x\n"


def states(found):
    return {name.removeprefix("f."): one.state for name, one in found.items() if one.state != "up_to_date"}


def add_to_flow(site, yaml):
    site.write("team/f/flow.yaml", (site.root / "team/f/flow.yaml").read_text() + yaml)


def test_a_plan_writes_nothing(rides):
    assert {s.state for s in rides.statuses().values()} == {"out_of_date"}
    assert all(s.due for s in rides.statuses().values())
    assert not (rides.root / "store").exists()


def test_a_plan_says_what_changed(rides):
    rides.build()
    assert not any(s.due for s in rides.statuses().values())
    rides.write("src/rides/2016-02.csv", MARCH.replace("-03-", "-02-"))
    assert states(rides.statuses(visit=False)) == {}
    assert rides.statuses()["paid"].reasons == ("2016-02 changed in rides",)
    rides.build("f.rides")
    found = rides.statuses()
    assert (found["paid"].reasons, found["paid"].to_compute) == (("2016-02 changed in rides",), 1)
    assert (found["once"].reasons, found["once"].to_compute) == (("f.paid may change",), None)
    assert found["weather"].state == "up_to_date"


def test_a_reformatted_query_is_up_to_date(rides):
    rides.build()
    rides.write("team/f/once.sql", "select distinct *\nfrom {{paid}} -- each ride once")
    assert states(rides.statuses()) == {}


def test_a_deleted_export_file_is_noticed(rides):
    rides.build()
    next(rides.root.glob("out/wet/*/*.csv")).unlink()
    assert states(rides.statuses()) == {"export": "out_of_date"}


def test_a_pause_holds_the_component_and_its_descendants(rides):
    rides.build()
    add_to_flow(rides, "transform:\n  once: {paused: true}\n")
    rides.write("src/rides/2016-03.csv", MARCH)
    held = dict.fromkeys(["once", "wet", "totals", "export"], "paused")
    assert states(rides.build()) == states(rides.statuses()) == held
    assert (rides.content("f.paid").rows, rides.content("f.once").rows) == (5, 4)


def test_priority_raises_everything_upstream(rides):
    add_to_flow(rides, "transform:\n  once: {priority: 5}\n")
    raised = {ref.name for ref, priority in rides.load().priorities.items() if priority == 5}
    assert raised == {"rides", "paid", "once"}


def test_a_failure_blocks_only_its_descendants_and_keeps_the_table(rides, monkeypatch):
    rides.build()
    rides.write("team/f/wet.sql", "SELECT day, zone, CAST(note AS INT) AS fare FROM {{rides}}, {{weather}}")
    rides.write("src/rides/2016-03.csv", MARCH)
    outcomes = rides.run()
    failed = {"wet": "error", "totals": "blocked", "export": "blocked"}
    assert states(outcomes) == states(rides.statuses()) == failed
    assert "wet.sql:1: Conversion Error" in outcomes["f.wet"].error
    assert (rides.content("f.once").rows, rides.content("f.wet").rows) == (5, 4)

    assert not any(s.due for s in rides.statuses().values())
    with monkeypatch.context() as patch:
        patch.setattr(failures, "_FIRST_WAIT", timedelta(0))
        assert {name for name, s in rides.statuses().items() if s.due} == set(failed)
    rides.write("team/f/wet.sql", "SELECT day, zone, fare FROM {{rides}}, {{weather}}")
    assert (rides.statuses()["wet"].state, rides.statuses()["wet"].due) == ("out_of_date", True)


def test_a_bad_object_waits_for_its_backoff_or_its_mending(rides):
    rides.build()
    rides.write("src/rides/2016-03.csv", MARCH + "1,2,3,4,5,6\n")
    assert rides.run()["f.rides"].state == "error"
    assert (rides.statuses()["rides"].state, rides.statuses()["rides"].due) == ("error", False)
    rides.write("src/rides/2016-03.csv", MARCH)
    assert rides.statuses()["rides"].due
    rides.build()
    assert not any(s.due for s in rides.statuses().values())


@pytest.mark.parametrize(("outages", "state"), [(3, "up_to_date"), (99, "error")])
def test_a_transient_fault_is_retried(rides, monkeypatch, outages, state):
    listing, faults = Folder.listing, iter(range(outages))

    def flaky(self, prefix):
        if prefix.startswith("rides") and next(faults, None) is not None:
            raise TransientError("The server is busy.")
        return listing(self, prefix)

    monkeypatch.setattr(Folder, "listing", flaky)
    assert rides.run("f.rides")["f.rides"].state == state


def test_a_transform_that_fails_late_keeps_its_finished_slices(rides, monkeypatch):
    rides.write("team/f/paid.sql", "SELECT t, zone, CAST(if(note = 'x', note, '1') AS DOUBLE) AS fare FROM {{rides}}")
    rides.write("src/rides/2016-03.csv", MARCH)
    assert rides.run()["f.paid"].state == "error"
    rides.write("src/rides/2016-03.csv", MARCH.replace(",x", ",y"))
    paid = rides.build()["f.paid"]
    assert (paid.slices, paid.computed) == (3, 1)


def test_a_component_at_work_is_running(rides):
    rides.build()
    with lease(Store(rides.load().store), Ref("f", "wet")):
        assert rides.statuses()["wet"].state == "running"
        assert not rides.statuses()["totals"].due


def test_a_full_disk_is_named(rides):
    project = rides.load()
    raw = r'Async write failed: {"exception_message":"Could not write file \"/a/b\": No space left on device"}'
    explained = explain(project, project.find("f.paid"), duckdb.IOException(raw))
    assert str(explained).endswith(": Cannot write /a/b: No space left on device.")
