"""The same flow in other tools. The modules beside this one run in the peers' environment, not in ours."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import Cost, timed
from benchmarks.workspace import Workspace

DBT = "dbt-duckdb"
PANDAS = "Dagster with pandas"
BY_HAND = "DuckDB stages by hand"
FUSED = "one fused DuckDB query"

_HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Peers:
    bin: Path

    @classmethod
    def install(cls, environment: Path) -> "Peers":
        pins, installed = _HERE.parent / "peers.txt", environment / "peers.txt"
        if not installed.exists() or installed.read_bytes() != pins.read_bytes():
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
            subprocess.run([environment / "bin/pip", "install", "--quiet", "--no-deps", "-r", pins], check=True)
            shutil.copyfile(pins, installed)
        return cls(environment / "bin")

    def first_build(self, peer: str, workspace: Workspace) -> Cost:
        workspace.clear()
        (workspace.root / "out").mkdir()
        _write_models(workspace.root)
        commands: dict[str, list[str | Path]] = {
            DBT: [self.bin / "dbt", "run", "--project-dir", "peer", "--profiles-dir", "peer"],
            PANDAS: [self.bin / "python", _HERE / "dagster_pandas.py"],
            BY_HAND: [self.bin / "python", _HERE / "duckdb_stages.py"],
            FUSED: [self.bin / "python", _HERE / "duckdb_stages.py", "--fused"],
        }
        return timed(commands[peer], workspace.root)[0]


def _write_models(root: Path) -> None:
    """A dbt project in root/peer whose transforms are our own SQL files. The DuckDB peers run its models too."""
    shutil.copytree(_HERE / "dbt", root / "peer")
    for file in root.glob("taxi/rainy_rides/*.sql"):
        (root / "peer/models" / file.name).write_text(re.sub(r"\{\{(\w+)\}\}", r"{{ ref('\1') }}", file.read_text()))
