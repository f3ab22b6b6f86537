import os

import pytest

from benchmarks.cache import InstallError
from benchmarks.tpc.project import TpcProject


@pytest.fixture
def tpc_project(site):
    """Makes `site` a TPC suite's project. The generators are installed on first use, and their data is cached."""

    def create(suite, scale):
        try:
            return TpcProject.create(site.root, suite, scale)
        except InstallError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))

    return create
