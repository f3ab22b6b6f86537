"""Code that changes while a run is under way."""

import pytest

from nyc_flows.model.errors import SupersededError
from nyc_flows.model.plan import RunOptions
from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.current_project import current_project
from nyc_flows.runner.update import commit_table, stage_table

FLOW = """
read: {people: {connection: src, prefix: people/}}
write: {export: {input: %s, connection: out, prefix: shared}}
"""
OPEN, MASKED = "SELECT id, email FROM {{people}}", "SELECT id, '***' AS email FROM {{people}}"


@pytest.fixture
def people(site):
    site.write("src/people/1.csv", "id,email\n1,ann@example.com\n")
    site.write("src/people/2.csv", "id,email\n2,bob@example.com\n")
    site.flow(FLOW % "shared", shared=OPEN)
    return site


def exported(site):
    return "".join(file.read_text() for file in site.root.glob("out/shared/*.csv"))


def test_a_slow_run_does_not_commit_over_code_that_was_read_later(people):
    people.build("people")
    slow = stage_table(people.load(), Ref("f", "shared"), RunOptions())
    people.write("team/f/shared.sql", MASKED)
    people.build()
    with pytest.raises(SupersededError):
        commit_table(slow)
    assert people.rows("shared") == [(1, "***"), (2, "***")]
    assert {status.state for status in people.statuses().values()} == {"up_to_date"}


@pytest.mark.parametrize("edit", ["query", "input"])
def test_a_run_with_old_code_does_not_bring_a_masked_column_back(people, edit):
    old = people.load()
    people.flow(FLOW % "shared", shared=MASKED) if edit == "query" else people.flow(FLOW % "masked", masked=MASKED)
    people.build()
    errors = [outcome.exception for outcome in people.run_loaded(old).values() if outcome.exception]
    assert [type(error) for error in errors] == [SupersededError]
    assert "***" in exported(people) and "@" not in exported(people)


def test_newer_code_wins_also_when_the_older_run_commits_first(people):
    people.build("people")
    slow = stage_table(people.load(), Ref("f", "shared"), RunOptions())
    people.write("team/f/shared.sql", MASKED)
    newer = stage_table(people.load(), Ref("f", "shared"), RunOptions())
    commit_table(slow)
    commit_table(newer)
    assert people.rows("shared") == [(1, "***"), (2, "***")]


@pytest.mark.parametrize("edited", ["score.py", "rate.py"])
def test_python_that_is_edited_during_a_run_and_reverted_leaves_no_trace(people, edited):
    people.write("team/f/rate.py", "RATE = 1")
    people.write(
        "team/f/score.py",
        "from rate import RATE\nBONUS = 1\ndef transform(inputs):\n    return inputs[0].assign(n=RATE + BONUS)",
    )
    people.flow(FLOW % "shared" + "transform: {scored: {pandas: score.py, inputs: people, rowwise: true}}")
    file = people.root / "team/f" / edited
    original = file.read_text()
    people.run_loaded(people.load(), report=lambda ref, outcome: file.write_text(original.replace("= 1", "= 50")))
    file.write_text(original)
    people.build()
    assert people.rows("scored", "SELECT n FROM t") == [(2,), (2,)]


def test_a_code_server_sees_an_edit_of_a_module_outside_the_flow(people):
    people.write("lib/rate.py", "RATE = 1")
    people.write("team/f/score.py", "from lib.rate import RATE")
    people.flow("transform: {scored: {pandas: score.py}}", shared="SELECT 1 AS n")
    loaded = current_project(people.load())
    module = people.write("lib/rate.py", "RATE = 2")
    assert current_project(loaded).find("scored").python.sources[module] == b"RATE = 2"
