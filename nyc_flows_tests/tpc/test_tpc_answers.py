"""The promise, on SQL that we did not write: after each change, every answer is that of plain DuckDB."""

import os

import pytest

from benchmarks.tpc.suites import TPCDS, TPCH, DimensionEdit

# The test's cost goes with the number of files. These months reach into the period that each query selects.
TPCH_MONTHS = {"1993-09", "1993-10", "1993-11", "1994-01", "1994-02", "1995-03", "1995-08", "1995-09", "1996-01"}


def update_and_compare(site, project):
    outcomes = site.build()
    answers = [outcomes[f"{project.suite.name}.{name}"] for name in project.transforms]
    assert project.differences() == {}
    assert any(answer.changed for answer in answers), "the change reached no answer, so it tested nothing"
    assert sum(answer.rows > 0 for answer in answers) > len(answers) * 2 / 3


def add_and_delete_a_month(site, project, deleted):
    project.remove_month(project.suite.late_month)
    site.build()
    project.deliver_month(project.suite.late_month)
    update_and_compare(site, project)
    project.remove_month(deleted)
    update_and_compare(site, project)


def test_tpch_after_an_addition_a_deletion_and_an_edit(site, tpc_project):
    project = tpc_project(TPCH, 0.01)
    assert (len(project.transforms), len(project.fact_queries)) == (22, 19)
    for month in set(project.months) - TPCH_MONTHS:
        project.remove_month(month)
    add_and_delete_a_month(site, project, deleted="1994-02")

    # Most customers are in no answer. This one is in query 10's, with the name of their nation.
    ((customer,),) = site.rows("q10", "SELECT min(c_custkey) FROM t")
    project.edit_dimension(
        DimensionEdit("customer", f"c_custkey = {customer}", "c_nationkey", "(c_nationkey + 1) % 25")
    )
    update_and_compare(site, project)


@pytest.mark.skipif(not os.environ.get("NYC_FLOWS_TEST_TPCDS"), reason="TPC-DS takes minutes: `make test-long` runs it")
@pytest.mark.timeout(3600)
def test_tpcds_after_an_addition_a_deletion_and_an_edit(site, tpc_project):
    project = tpc_project(TPCDS, 0.01)
    assert len(project.transforms) == 99
    add_and_delete_a_month(site, project, deleted="2001-02")
    project.edit_dimension()
    update_and_compare(site, project)
