import json
from datetime import UTC, datetime

import pytest

from nyc_flows.engines.duck import Duck
from nyc_flows.inspection.compare_rows import compare_rows
from nyc_flows.inspection.verify import verify
from nyc_flows.model import clock
from nyc_flows.model.schema import stored_schema
from nyc_flows.steps.transform import observe


@pytest.fixture
def sales(site):
    site.write("src/2016-01.csv", "day,amount\n2016-01-05,0.1\n2016-01-06,0.2\n")
    site.write("src/2016-02.csv", "day,amount\n2016-02-05,0.3\n")
    site.flow("read: {sales: {connection: src, prefix: '2016'}}", total="SELECT sum(amount) AS amount FROM {{sales}}")
    return site


def verified(site, name):
    project = site.load()
    return verify(project, project.find(name))


def files_of(site):
    return {file: file.stat().st_mtime_ns for file in (site.root / "store").rglob("*")}


def test_the_command_finds_a_table_that_missed_a_change_and_writes_nothing(sales, monkeypatch):
    sales.build()
    assert verified(sales, "total").result == "equal"
    monkeypatch.setattr(observe, "replaced_files", lambda *_: [])
    sales.write("src/2016-02.csv", "day,amount\n2016-02-05,7.7\n")
    sales.build()
    before = files_of(sales)

    plain, as_json = sales.command("verify"), sales.command("verify", "f.total", "--json")
    assert plain.returncode == as_json.returncode == 1
    assert "f.total lacks {'amount': 8.0}" in plain.stdout
    assert json.loads(as_json.stdout)["tables"] == {
        "f.total": {"result": "different", "rows": 1, "missing": 1, "extra": 1, "note": ""}
    }
    assert files_of(sales) == before


def test_a_table_that_is_behind_its_code_says_so(sales):
    assert "has not been built yet" in verified(sales, "total").note
    sales.build()
    sales.write("team/f/total.sql", "SELECT count(*) AS amount FROM {{sales}}")
    found = verified(sales, "total")
    assert found.result == "different"
    assert found.note == "these columns differ: amount; its code or its inputs have changed since its last run"


def test_the_clock_is_that_of_the_version_and_chance_is_skipped(sales, monkeypatch):
    sales.write("team/f/past.sql", "SELECT day FROM {{sales}} WHERE day < now()")
    sales.write("team/f/drawn.sql", "SELECT random() AS r FROM {{sales}}")
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda: datetime(2016, 1, 20, tzinfo=UTC))
        assert sales.build()["f.past"].rows == 2
    assert (verified(sales, "past").result, verified(sales, "drawn").result) == ("equal", "skipped")


def test_a_function_that_is_not_rowwise_as_declared_is_found(sales):
    sales.write("team/f/share.py", "def transform(inputs):\n    return inputs[0].assign(n=len(inputs[0]))")
    sales.flow("""
        read: {sales: {connection: src, prefix: '2016'}}
        transform: {share: {pandas: share.py, inputs: sales, rowwise: true}}
    """)
    sales.build()
    assert verified(sales, "share").missing.rows == 3


@pytest.mark.parametrize(
    ("left", "right", "differing"),
    [
        ("(1, 0.1::DOUBLE + 0.2)", "(1, 0.3::DOUBLE)", (0, 0)),
        ("(1, 1e-17::DOUBLE)", "(1, 0::DOUBLE)", (0, 0)),
        ("(1, 0.300001::DOUBLE)", "(1, 0.3::DOUBLE)", (1, 1)),
        ("(NULL, [{'x': 0.1::DOUBLE + 0.2}])", "(NULL, [{'x': 0.3::DOUBLE}])", (0, 0)),
        ("(1, [{'x': 0.1::DOUBLE}])", "(1, [{'x': NULL::DOUBLE}])", (1, 1)),
        ("(1, 'nan'::DOUBLE)", "(1, 'inf'::DOUBLE)", (1, 1)),
        ("(1, 'a'), (1, 'a')", "(1, 'a')", (1, 0)),
        ("(1, '0.30000000001')", "(1, '0.3')", (1, 1)),
        ("(1.0000000000001::DOUBLE, 5::DOUBLE), (1, 7)", "(1::DOUBLE, 5::DOUBLE), (1.0000000000001, 7)", (0, 0)),
    ],
)
def test_rows_are_compared_up_to_rounding(left, right, differing):
    queries = [f"FROM (VALUES {rows}) AS t(exact, text)" for rows in (left, right)]
    with Duck().connect() as connection:
        columns = stored_schema(connection.sql(queries[0]))
    assert tuple(side.rows for side in compare_rows(columns, *queries, Duck())) == differing
