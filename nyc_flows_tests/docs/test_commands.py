"""Each command that the manual shows prints what the manual shows."""

import json
import re

import pytest

from nyc_flows_tests.docs.manual import DOCS, blocks_in, name_of
from nyc_flows_tests.docs.reader import follow, is_shown, type_command

pytestmark = pytest.mark.xdist_group("docs")

LATER_PAGES = sorted({block.page for block in blocks_in("console")} - {DOCS / "tutorial.md"})


def test_the_tutorial(tutorial):
    assert not tutorial.differences, "\n".join(tutorial.differences)


@pytest.mark.parametrize("page", LATER_PAGES, ids=name_of)
def test_a_page_that_goes_on_from_the_tutorial(bikes, page):
    differences = follow(page, bikes)
    assert not differences, "\n".join(differences)


def test_the_example_queries_have_the_strategies_that_are_shown(bikes):
    page = (DOCS / "reference/strategies.md").read_text()
    examples = re.findall(r"^\| `([^`]*\{\{[^`]*)` \| `([^`]*)` \|$", page, re.MULTILINE)
    assert len(examples) == len(re.findall(r"^\| `[^`]*\{\{", page, re.MULTILINE)) > 0
    bikes.write("city/bikes/stations.sql", "SELECT 'Pier 40' AS station, 'West' AS area")
    bikes.write("city/bikes/weather.sql", "SELECT CAST(started AS DATE) AS day, minutes AS rain FROM {{rides}}")
    assert type_command(bikes, "nyc-flows run stations weather")[0] == 0
    for number, (query, _) in enumerate(examples):
        bikes.write(f"city/bikes/example{number}.sql", query)
    planned = json.loads(type_command(bikes, "nyc-flows plan --json")[1])["components"]
    notes = [planned[f"bikes.example{number}"] for number in range(len(examples))]
    found = [
        (query, one["error"] or one["notes"][0].split(". ")[0]) for (query, _), one in zip(examples, notes, strict=True)
    ]
    assert found == examples


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("a\nb\nc\n", True),
        ("a\n...\n", True),
        ("...\nb\n...\n", True),
        ("a\nc\n", False),
        ("b\n", False),
        ("", False),
        ("a\nb\nc\n...\n", False),
        ("c\n...\na\n", False),
    ],
)
def test_output_must_be_whole_unless_it_is_marked_as_cut(shown, is_right):
    assert is_shown("a\nb\nc\n", shown) is is_right
