from dataclasses import dataclass

import pytest

from nyc_flows_tests.docs.manual import DOCS
from nyc_flows_tests.docs.reader import follow
from nyc_flows_tests.support.site import Site


@dataclass(frozen=True)
class Tutorial:
    """The project as the tutorial leaves it, and where the tutorial's output was not as shown."""

    site: Site
    differences: list[str]


@pytest.fixture(scope="session")
def tutorial(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("tutorial"))
    return Tutorial(site, follow(DOCS / "tutorial.md", site))


@pytest.fixture
def bikes(tutorial):
    """The tutorial's project for one test to change.

    Its changes are undone afterwards. A copy would not do, because a copied source file counts as a changed one.
    """
    root = tutorial.site.root
    saved = {path: path.read_bytes() if path.is_file() else None for path in root.rglob("*")}
    yield tutorial.site
    for added in sorted(set(root.rglob("*")) - saved.keys(), reverse=True):
        if added.is_dir():
            added.rmdir()
        else:
            added.unlink()
    for path, content in saved.items():
        if content is not None and (not path.exists() or path.read_bytes() != content):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
