"""`nyc-flows dev`: Dagster's UI and daemon, kept in step with the project's files."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import requests

from nyc_flows.model.digest import digest
from nyc_flows.model.errors import FlowsError, ProjectError
from nyc_flows.orchestration.current_project import current_project
from nyc_flows.orchestration.instance import dagster_home, open_instance
from nyc_flows.orchestration.locations import SERVICE_PREFIX
from nyc_flows.spec.project import Project

_HOST = "127.0.0.1"
_POLL_SECONDS = 1
_RELOAD = "mutation($name: String!) { reloadRepositoryLocation(repositoryLocationName: $name) { __typename } }"
# Dagster's default is a minute, and a look at a large database table takes longer.
_TIMEOUTS = {"DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS": "1800", "DAGSTER_SCHEDULE_GRPC_TIMEOUT_SECONDS": "1800"}


def serve(project: Project, port: int) -> int:
    """Runs until it is interrupted, or until Dagster stops by itself, which gives 1."""
    _refuse_busy(port)
    open_instance(project).dispose()
    stop = _stop_on_signals()
    while True:
        with _dagster_dev(project, port) as process:
            changed = _follow(project, port, process, stop)
        if changed is None:
            return 0 if stop.is_set() else 1
        project = changed


def _follow(project: Project, port: int, process: subprocess.Popen, stop: threading.Event) -> Project | None:
    """Reloads what each edit changes. Gives the project when its services change, for which Dagster must restart."""
    loaded, mistake = _signatures(project), None
    for _ in _while_serving(port, process, stop):
        try:
            latest = current_project(project)
        except FlowsError as error:
            if mistake != str(error):
                _say(mistake := str(error))
            # A location that is reloaded from the UI now fails, so all are reloaded once the mistake is mended.
            loaded = dict.fromkeys(loaded, "")
            continue
        if latest is not project:
            project, mistake = latest, None
            _show_mistakes(project)
        if set(project.services) != set(loaded):
            _say("The services have changed. Restarting Dagster.")
            return project
        loaded = _reload_changed(port, loaded, project)
    return None


def _while_serving(port: int, process: subprocess.Popen, stop: threading.Event) -> Iterator[None]:
    ready = False
    while not stop.wait(_POLL_SECONDS) and process.poll() is None:
        if ready:
            yield
        elif ready := _is_listening(port):
            _say(f"The Dagster UI is at http://{_HOST}:{port}. Press Ctrl-C to stop.")


def _reload_changed(port: int, loaded: Mapping[str, str], project: Project) -> dict[str, str]:
    wanted = _signatures(project)
    return {
        service: signature if signature == loaded[service] or _reload(port, service) else loaded[service]
        for service, signature in wanted.items()
    }


def _signatures(project: Project) -> dict[str, str]:
    """For each service, a digest of all that its definitions are made from."""
    parts: dict[str, list[object]] = {service: [] for service in project.services}
    for flow in project.flows.values():
        parts[flow.service].append((flow.name, flow.description, flow.owner))
    for ref, c in project.components.items():
        parts[c.service].append(repr((c, project.priorities[ref], project.held.get(ref))))
    for broken in project.broken.values():
        parts[broken.service].append((broken.name, str(broken.error)))
    return {service: digest(sorted(map(str, found))) for service, found in parts.items()}


def _reload(port: int, service: str) -> bool:
    with requests.Session() as http:
        http.trust_env = False
        try:
            request = {"query": _RELOAD, "variables": {"name": service}}
            http.post(f"http://{_HOST}:{port}/graphql", json=request, timeout=300).raise_for_status()
        except requests.RequestException:
            return False
    _say(f"Reloaded {service}.")
    return True


@contextmanager
def _dagster_dev(project: Project, port: int) -> Iterator[subprocess.Popen]:
    home = dagster_home(project)
    env = {
        **_TIMEOUTS,
        **os.environ,
        "DAGSTER_HOME": str(home),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "NYC_FLOWS_PROJECT": str(project.root),
    }
    options = ["-w", str(_write_workspace(project)), "-h", _HOST, "-p", str(port), "--log-level", "warning"]
    command = [sys.executable, "-W", "ignore:Function `dev_command`", "-m", "dagster", "dev", *options]
    # In a session of its own, it gets one interrupt from here and none from the terminal. A second would leave orphans.
    process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()


def _write_workspace(project: Project) -> Path:
    locations = [
        {"python_module": {"module_name": "nyc_flows.definitions", "attribute": SERVICE_PREFIX + s, "location_name": s}}
        for s in project.services
    ]
    file = project.state / "workspace.yaml"
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"load_from": locations}, indent=2))
    return file


def _stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _refuse_busy(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise ProjectError(f"Cannot use port {port}: {error}. Choose another with --port.") from None


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _show_mistakes(project: Project) -> None:
    for flow in project.broken.values():
        _say(f"The flow {flow.name} does not load. {flow.error}")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
