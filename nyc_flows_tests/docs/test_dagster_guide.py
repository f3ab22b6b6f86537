"""The guide to one's own Dagster project works in an empty folder, with its definitions imported from their file."""

import os
import runpy
from unittest.mock import patch

import dagster as dg

from nyc_flows_tests.docs.manual import DOCS, blocks_of


def test_the_guide(tmp_path, capsys):
    blocks = blocks_of(DOCS / "how-to/use-in-your-dagster-project.md")
    for block in blocks:
        if block.file:
            (tmp_path / block.file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / block.file).write_text(block.text)
    (script,) = [block for block in blocks if block.language == "python" and not block.file]
    with patch.dict(os.environ):
        defs = runpy.run_path(str(tmp_path / "definitions.py"))["defs"]
        dg.Definitions.validate_loadable(defs)
        exec(script.text, {"defs": defs})

    assert capsys.readouterr().out == blocks[blocks.index(script) + 1].text
    order = [key.to_user_string() for key in defs.resolve_asset_graph().toposorted_asset_keys]
    assert order == blocks[0].text.splitlines()[0].replace("->", "").split()
