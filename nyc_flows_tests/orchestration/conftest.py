import pytest

from nyc_flows.orchestration.sqlite_listener import keep_history_open
from nyc_flows_tests.support.daemon import Daemon
from nyc_flows_tests.support.orchestration import Stage


@pytest.fixture
def stage(site):
    made = Stage(site)
    with made.instance:
        yield made


@pytest.fixture
def daemon(stage, monkeypatch):
    with keep_history_open(stage.site.root):
        yield Daemon(stage, monkeypatch)


@pytest.fixture
def settled(stage, daemon):
    """The daemon of a flow that is built, and whose sensor has nothing to do."""
    stage.run()
    assert not daemon.tick()
    return daemon
