import pytest

from nyc_flows_tests.support.orchestration import Stage


@pytest.fixture
def stage(site):
    made = Stage(site)
    with made.instance:
        yield made
