"""The guide to one's own Dagster project, and then the API's page, do what they say."""

import os
import re
import sys
from pathlib import Path
from unittest.mock import patch

DOCS = Path(__file__).parents[2] / "docs"
FILE = re.compile(r"^`([^`\n]+)`:\n```\w+\n(.*?)^```", re.MULTILINE | re.DOTALL)
SCRIPT_AND_OUTPUT = re.compile(r"^```python\n((?:(?!```).)*)```\n\n```text\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_the_guide_and_the_api_page(tmp_path, monkeypatch, capsys):
    pages = [(DOCS / page).read_text() for page in ("how-to/use-in-your-dagster-project.md", "reference/python-api.md")]
    for name, text in FILE.findall(pages[0]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    scripts = [found for page in pages for found in SCRIPT_AND_OUTPUT.findall(page)]
    assert len(scripts) == 2
    try:
        with patch.dict(os.environ):
            for script, output in scripts:
                exec(script, {})
                assert capsys.readouterr().out == output
    finally:
        sys.modules.pop("definitions", None)
