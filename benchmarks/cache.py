"""The folder that keeps generated data and other tools' environments between runs."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from benchmarks.measure import BenchmarkError


class InstallError(BenchmarkError):
    """An environment could not be installed, perhaps because no package index can be reached."""


def cache_folder() -> Path:
    """The folder that NYC_FLOWS_BENCH names, or else .nyc_flows/bench in this checkout."""
    default = Path(__file__).resolve().parents[1] / ".nyc_flows/bench"
    folder = Path(os.environ.get("NYC_FLOWS_BENCH") or default).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached(folder: Path, write: Callable[[Path], object]) -> Path:
    """Gives `folder`, which `write` fills if it does not exist yet. A folder that exists is complete."""
    with _lock(folder):
        if not folder.exists():
            draft = folder.with_name(f"{folder.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            write(draft)
            draft.rename(folder)
            # Otherwise the disk would still be writing it out while the first command is timed.
            os.sync()
    return folder


def install_environment(name: str, pins: Path) -> Path:
    """The `bin` folder of a virtual environment with exactly the packages in `pins`. It is installed on first use."""
    environment = cache_folder() / name
    installed = environment / pins.name
    with _lock(environment):
        if not installed.exists() or installed.read_bytes() != pins.read_bytes():
            _install_step(name, sys.executable, "-m", "venv", environment)
            _install_step(name, environment / "bin/pip", "install", "--quiet", "--no-deps", "--requirement", pins)
            shutil.copyfile(pins, installed)
    return environment / "bin"


def link_or_copy(source: Path, target: Path) -> None:
    """Puts a cached file into a project. It may share its bytes with the cache, so replace it and never edit it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.stat().st_dev == target.parent.stat().st_dev:
        target.hardlink_to(source)
    else:
        shutil.copy2(source, target)


def _install_step(name: str, *command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise InstallError(f"The environment '{name}' could not be installed:\n{result.stderr[-1000:]}")


def _lock(path: Path) -> FileLock:
    """Tests in several processes, and several checkouts, may share the cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f"{path.name}.lock"))
