import json

import pytest

from nyc_flows_tests.support.deliveries import Connector

OUT = "{type: folder, path: out, access: write}"
VALUES = {
    "'nan'::double": None,
    "'-inf'::float": None,
    "0.1::double": 0.1,
    "[1.5::double, 'inf'::double, null, '-inf'::double]": [1.5, None, None, None],
    "null::double[]": None,
    "{'NaN': 'nan'::double, 'text': 'NaN \\\" -Infinity\\', 'n': -2}": {
        "NaN": None,
        "text": 'NaN \\" -Infinity\\',
        "n": -2,
    },
    "map {'inf': [{'x': 'inf'::float}]}": {"inf": [{"x": None}]},
    "{'x': 1.5::double, 'day': date '2016-01-02', 'é': 'a NaN'}": {"x": 1.5, "day": "2016-01-02", "é": "a NaN"},
    "'NaN'": "NaN",
}
COLUMNS = ", ".join(f"{value} as c{number}" for number, value in enumerate(VALUES))


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("folders", ["", "folders: '${c0}'"])
def test_an_export_has_null_for_numbers_that_json_lacks(site, folders, ordered):
    Connector(site, OUT, f"prefix: x, format: jsonl, {folders}").holds(a=f"select {COLUMNS}", ordered=ordered).deliver()
    (file,) = (site.root / "out").rglob("*.jsonl")
    assert list(strict(file.read_text()).values()) == list(VALUES.values())


def test_query_prints_the_same_and_knows_the_types_that_no_table_holds(site):
    others = "union_value(u := 'nan'::double) u, ['inf'::double]::double[1] a, '[NaN, \"inf\"]'::json j"
    printed = site.command("query", f"select {COLUMNS}, {others}", "--format", "json")
    (row,) = strict(printed.stdout)
    assert list(row.values()) == [*VALUES.values(), {"u": None}, [None], [None, "inf"]]
