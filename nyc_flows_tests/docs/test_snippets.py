"""The manual's examples are valid, its links lead somewhere, and its tutorial does what it says."""

import re
import shlex
from pathlib import Path

import pytest

from nyc_flows.cli.main import cli
from nyc_flows.spec.base import validate
from nyc_flows.spec.document import read_document
from nyc_flows.spec.files import FlowFile, ProjectFile
from nyc_flows.spec.load import load_project

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?:^`(?P<file>[^`\n]+)`:\n)?^```(?P<language>\w*)\n(?P<text>.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(language):
    found = [(page, match) for page in PAGES for match in BLOCK.finditer(page.read_text())]
    return [pytest.param(match["text"], id=page.name) for page, match in found if match["language"] == language]


@pytest.mark.parametrize("text", blocks("yaml"))
def test_yaml_is_a_valid_project_or_flow_file(text, tmp_path, monkeypatch):
    file = tmp_path / "project.yaml"
    file.write_text(text)
    document = read_document(file)
    if document.data.keys() <= ProjectFile.model_fields.keys():
        for name in re.findall(r"\$\{(\w+)\}", text):
            monkeypatch.setenv(name, "postgresql://127.0.0.1/db" if "URL" in name else "value")
        assert all(not isinstance(found, Exception) for found in load_project(tmp_path).connections.values())
    else:
        assert validate(FlowFile, document.data, document).model_fields_set


@pytest.mark.parametrize("text", blocks("python"))
def test_python_compiles(text):
    assert compile(text, "snippet", "exec").co_names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
    for command, rest in re.findall(r"nyc-flows (?:--project \S+ )?([a-z]+)([^`\n#&]*)", text):
        options = {name for param in cli.commands[command].params for name in param.opts}
        assert set(re.findall(r" (--[a-z-]+)", rest)) <= options


def test_the_command_reference_is_complete():
    assert set(re.findall(r"^\| `([a-z]+) ", (ROOT / "docs/reference/commands.md").read_text(), re.MULTILINE)) == set(
        cli.commands
    )


def test_the_tutorial(site):
    commands = 0
    for block in BLOCK.finditer((ROOT / "docs/tutorial.md").read_text()):
        if block["file"]:
            site.write(block["file"], block["text"])
        for command, shown in re.findall(r"^\$ nyc-flows (.*)\n((?:[^$].*\n)*)", block["text"], re.MULTILINE):
            result = site.command(*shlex.split(command))
            assert result.returncode == 0, result.stderr
            printed = [line.split() for line in result.stdout.splitlines()]
            assert [line for line in shown.splitlines() if line.split() not in printed] == [], result.stdout
            commands += 1
    assert commands
