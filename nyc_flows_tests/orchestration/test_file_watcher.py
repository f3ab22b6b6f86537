import shutil
import threading

import pytest

from nyc_flows.orchestration.dev import file_watcher

PROJECT = """
store: tables
connections:
  src: {type: folder, path: team/f/incoming}
  out: {type: folder, path: out, access: read_write}
  here: {type: folder, path: .}
  warehouse: {type: duckdb, path: warehouse.bin}
"""


@pytest.fixture
def was_edited(site, monkeypatch):
    """Says whether the watcher has reported an edit since the last call."""
    monkeypatch.setattr(file_watcher, "_TICK_MILLISECONDS", 100)
    site.write("project.yaml", PROJECT)
    site.flow("", t="SELECT 1 AS n")
    for path in ("team/f/marts/a.sql", "lib/money/tax.py", "team/f/incoming/2024/a.csv", "venv/pyvenv.cfg", "out/a"):
        site.write(path, "")
    site.write("../elsewhere/g/flow.yaml", "")
    (site.root / "linked").symlink_to(site.root.parent / "elsewhere")
    project, stop = site.load(), threading.Event()
    ticks = file_watcher.watch_for_edits(lambda: project, stop)

    def edited():
        found = any([next(ticks), next(ticks), next(ticks)])
        while next(ticks):
            pass
        return found

    edited()
    yield edited
    stop.set()
    assert list(ticks) == []


def test_code_is_watched_in_every_folder(site, was_edited):
    for path in ("project.yaml", "team/f/t.sql", "team/f/marts/a.sql", "lib/money/tax.py", "linked/g/flow.yaml"):
        site.write(path, "# edited")
        assert was_edited(), path


def test_a_new_folder_and_a_replaced_one_are_watched(site, was_edited):
    site.write("sales/orders/flow.yaml", "")
    shutil.rmtree(site.root / "lib")
    site.write("lib/money/tax.py", "")
    assert was_edited()
    for path in ("sales/orders/one.sql", "lib/money/tax.py"):
        site.write(path, "# edited")
        assert was_edited(), path


def test_data_and_hidden_files_are_not_edits(site, was_edited):
    data = ("tables/f/t/part.parquet", "out/b", "team/f/incoming/2024/b.csv", "warehouse.bin", "sales.db-wal")
    for path in (*data, ".nyc_flows/a", "venv/a.py", "team/f/.t.sql.swp", "lib/__pycache__/tax.pyc"):
        site.write(path, "x")
    assert not was_edited()
