import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from nyc_flows.connections.folder import Folder
from nyc_flows.model.errors import FlowsError
from nyc_flows_tests.support.connector import Connector


def link(site, key, target="unmounted"):
    path = site.root / "src" / key
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(site.root / target)
    return path


def deny(monkeypatch, folder):
    """Tests may run as root, whom no permission stops."""

    def guarded(allowed, path):
        if isinstance(path, str | Path) and Path(path) == folder:
            raise PermissionError(13, "Permission denied")
        return allowed(path)

    for name in ("listdir", "scandir"):
        monkeypatch.setattr(os, name, partial(guarded, getattr(os, name)))


@pytest.mark.parametrize("prefix", ["", "a/", "a/mount", "a/mount/", "a/mount/2024/", "a/mount/2024/x"])
def test_an_unmounted_folder_behind_a_link_is_an_error_that_names_the_link(site, prefix):
    site.write("disk/2024/x.csv", "n\n1\n")
    path = link(site, "a/mount", "disk")
    table = Connector(site, prefix=prefix, allow_empty=True).load()
    assert table.rows == [(1,)]
    shutil.rmtree(site.root / "disk")
    for attempt in (table.sync, lambda: Folder(site.root / "src", writable=False).entries(prefix)):
        with pytest.raises(FlowsError, match=f"The link {path} points to {site.root}/disk, which does not exist"):
            attempt()


@pytest.mark.parametrize(
    ("pattern", "key"),
    [
        ({"glob": "*.csv"}, "b.csv"),
        ({"glob": "**/*.csv"}, "old/disk"),
        ({"glob": "{a.csv,20*/*.csv}"}, "2024"),
        ({"glob": "20*/*/*.csv"}, "2024/01"),
        ({"regex": r".*\.csv"}, "disk"),
        ({"regex": r"\d+/\w+\.csv"}, "2024"),
        ({"template": "{month}/a.csv", "months": {"from": "2024-01", "to": "2024-02"}}, "2024-02"),
    ],
)
def test_a_dangling_link_that_could_hold_wanted_files_stops_a_run(site, pattern, key):
    table = Connector(site, {"a.csv": "n\n1\n"}, allow_empty=True, **pattern)
    with pytest.raises(FlowsError, match=f"The link {link(site, key)} points"):
        table.sync()


@pytest.mark.parametrize(
    ("pattern", "key"),
    [
        ({"prefix": ""}, "2024-01/.#a.csv"),
        ({"prefix": ""}, "_trash/disk"),
        ({"prefix": "2024"}, "old"),
        ({"glob": "*/*.csv"}, "2024-01/notes.txt"),
        ({"glob": "*-01/*.csv"}, "latest"),
        ({"regex": r"2024-01/[^/]*\.csv"}, "2024-01/notes.txt"),
        ({"match": "2024-01/a.csv"}, "2024-01/a.csv.bak"),
        ({"template": "{month}/a.csv", "months": {"from": "2024-01", "to": "2024-01"}}, "2023-12"),
    ],
)
def test_a_dangling_link_that_is_hidden_or_cannot_match_is_passed_over(site, pattern, key):
    link(site, key)
    assert Connector(site, {"2024-01/a.csv": "n\n1\n"}, **pattern).load().rows == [(1,)]


def test_a_link_that_leads_through_a_file_hides_none_of_its_neighbours(site):
    table = Connector(site, {f"{number}.csv": f"n\n{number}\n" for number in range(20)}, glob="*.csv")
    for number in range(20):
        link(site, f"{number}.txt", "project.yaml/below")
    assert len(table.load().rows) == 20


def test_a_link_to_its_own_folder_matters_only_to_a_pattern_that_would_follow_it(site):
    table = Connector(site, {"a.csv": "n\n1\n"})
    with pytest.raises(FlowsError, match=f"The link {link(site, 'again', 'src')} leads back"):
        table.sync()
    table.configure(glob="*.csv")
    assert table.load().rows == [(1,)]


def test_an_unreadable_folder_is_named_unless_the_pattern_leaves_it_out(site, monkeypatch):
    table = Connector(site, {"a.csv": "n\n1\n", "private/b.csv": "n\n2\n"}, allow_empty=True)
    deny(monkeypatch, site.root / "src/private")
    with pytest.raises(FlowsError, match=f"Cannot list {site.root}/src/private: Permission denied"):
        table.sync()
    table.configure(glob="*.csv", allow_empty=True)
    assert table.load().rows == [(1,)]
    deny(monkeypatch, site.root / "src")
    with pytest.raises(FlowsError, match=f"Cannot list {site.root}/src: Permission denied"):
        table.sync()


def test_a_missing_folder_and_a_file_in_its_place_are_empty(tmp_path):
    (tmp_path / "file").write_text("x")
    (tmp_path / ".#file").symlink_to("editor@host.1234")
    folder = Folder(tmp_path, writable=False)
    assert [folder.entries(prefix) for prefix in ("missing/", "file/", "file/below/")] == [[], [], []]
    assert [entry.key for entry in folder.entries("")] == ["file"]


def test_a_small_object_is_on_disk_before_it_gets_its_name(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_size, (tmp_path / "k").exists())))
    Folder(tmp_path, writable=True).swap("k", b"commit", None)
    assert synced == [(6, False)]


@pytest.mark.parametrize("path", ["src/mount", "src/mount/below"])
def test_a_dangling_link_in_the_connections_own_path_is_named(site, path):
    site.write("project.yaml", f"connections: {{src: {{type: folder, path: {path}}}}}")
    with pytest.raises(FlowsError, match=f"The link {link(site, 'mount')} points to {site.root}/unmounted, which"):
        Connector(site, allow_empty=True).sync()
