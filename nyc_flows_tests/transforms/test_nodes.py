import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows_tests.support.compiled import declare, evaluate

INPUTS = {
    "a": "FROM (VALUES (1, 'x', 2.5), (2, 'x', 4.0), (3, 'y', 1.0)) AS _(Id, Name, Fare)",
    "b": "FROM (VALUES (1, 'x', '1', DATE '2016-01-01'), (4, 'z', 'n/a', NULL)) AS _(id, Name, Code, Day)",
}


def run(site, settings):
    table = evaluate(declare(site, settings, INPUTS), INPUTS)
    return table.column_names, sorted(zip(*table.to_pydict().values(), strict=True), key=repr)


@pytest.mark.parametrize(
    ("kind", "ids"), [("inner", [1]), ("left", [1, 2, 3]), ("right", [1, 4]), ("full", [1, 2, 3, 4])]
)
def test_a_shared_key_appears_once_and_other_taken_names_get_a_suffix(site, kind, ids):
    names, rows = run(site, f"join: {{left: a, right: b, type: {kind}, keys: {{id: id}}}}")
    assert names == ["Id", "Name", "Fare", "Name_1", "Code", "Day"]
    assert [row[0] for row in rows] == ids


def test_an_integer_key_joins_text_even_where_the_text_is_no_number(site):
    settings = "join: {left: a, right: b, keys: {Id: Code, Name: Name}}\ndrop: [Fare, Day]"
    assert run(site, settings) == (["Id", "Name", "id_1", "Code"], [(1, "x", 1, "1")])


def test_steps_apply_in_their_fixed_order(site):
    settings = """
        drop: Name
        aggregate: {Total: sum(more), n: count(*)}
        group_by: name
        filter: more > 3 -- a comment
        derive: {twice: Price * 2, more: "`twice` + 1;"}
        wrangle: [rename Fare Price]
        input: a
        dialect: hive
    """
    assert run(site, settings) == (["Total", "n"], [(15, 2)])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("input: a\nderive:\n  x: 1\n  y: Fair + 1", "flow.yaml:6: .*Fare"),
        ("input: a\naggregate:\n  x: sum(Fare)\n  y: sum(Fair)", "flow.yaml:6: .*Fair"),
        ("input: a\ndrop:\n  - Id\n  - Nme", "flow.yaml:6: .*Did you mean 'Name'"),
        ("input: a\ndrop: [Id, Name, Fare]", "flow.yaml:4: .*no columns"),
        ("input: a\nderive: {x: '1, 2'}", "flow.yaml:4: .*one expression"),
        ("input: a\nfilter: true) OR (false", "flow.yaml:4: .*one expression"),
        ("input: a\nfilter: true UNION SELECT 1", "flow.yaml:4: "),
        ("join:\n  left: a\n  right: b\n  keys:\n    Id: Day", "flow.yaml:7: .*Id is INTEGER and Day is DATE"),
    ],
)
def test_a_mistake_names_its_line(site, settings, message):
    with pytest.raises(FlowsError, match=f"(?s){message}"):
        run(site, settings)
