import itertools
import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import requests

from nyc_flows_tests.support.servers import free_port, serving, wait_for
from nyc_flows_tests.support.site import BIN

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@dataclass
class DevServer:
    url: str
    log: Path

    def graphql(self, query):
        """The data of the answer, or None while the server restarts."""
        try:
            answer = requests.post(f"{self.url}/graphql", json={"query": query}, timeout=120).json()
        except requests.ConnectionError:
            return None
        assert "errors" not in answer, answer
        return answer["data"]

    def assets(self):
        """By `flow.name`, as the UI knows them."""
        fields = "assetKey { path } description staleStatus dependencyKeys { path } repository { location { name } }"
        data = self.graphql(f"{{ assetNodes {{ {fields} }} }}") or {"assetNodes": []}
        return {".".join(node["assetKey"]["path"]): node for node in data["assetNodes"]}

    def refresh_until(self, service, flow, condition, what):
        """Clears a sensor's cursor, as a user does in the UI, so that it looks at every source at its next tick."""
        sensor = f'repositoryLocationName: "{service}", repositoryName: "__repository__", sensorName: "{flow}_sensor"'
        clear = f'mutation {{ setSensorCursor(sensorSelector: {{{sensor}}}, cursor: "{{}}") {{ __typename }} }}'
        polls = itertools.count()

        def holds():
            # Again and again, since a tick that is under way writes the old cursor back.
            if next(polls) % 20 == 0:
                self.graphql(clear)
            return condition()

        wait_for(holds, what)


@contextmanager
def dev_server(root, log):
    port = free_port()
    with serving([BIN / "nyc-flows", "--project", root, "dev", "--port", str(port)], port, log, cwd=root):
        yield DevServer(f"http://127.0.0.1:{port}", log)


@contextmanager
def browser_page(width=1500, height=900):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        yield page
        browser.close()
