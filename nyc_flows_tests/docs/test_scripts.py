"""Each Python example that is not a transform runs in the tutorial's project. Those of one page share their names."""

import pytest

from nyc_flows_tests.docs.manual import blocks_in, blocks_of, name_of
from nyc_flows_tests.docs.reader import is_shown

pytestmark = pytest.mark.xdist_group("docs")

PAGES = sorted({block.page for block in blocks_in("python") if not block.is_transform})


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_scripts_run_and_print_what_follows_them(bikes, page, monkeypatch, capsys):
    monkeypatch.chdir(bikes.root)
    names = {"__name__": "example", "__file__": str(bikes.root / "example.py")}
    blocks = blocks_of(page)
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        if block.file:
            bikes.write(block.file, block.text)
        if block.language == "python" and not block.is_transform:
            exec(compile(block.text, str(block), "exec"), names)
            if printed := capsys.readouterr().out:
                assert following and following.language == "text", f"{block} prints what the page does not show"
                assert is_shown(printed, following.text), printed
