"""These fail if Dagster stops opening its SQLite files in the way that the listener relies on."""

import dagster as dg
import sqlalchemy as sa

from nyc_flows.orchestration.instance import dagster_home, open_instance
from nyc_flows.orchestration.sqlite_listener import keep_history_open

NORMAL, FULL = 1, 2


def record_event(instance, home):
    """Gives the sync mode of Dagster's connections, and whether its database stayed open afterwards."""
    instance.report_runless_asset_event(dg.AssetMaterialization("a"))
    with instance.event_log_storage.index_connection() as connection:
        mode = connection.exec_driver_sql("PRAGMA synchronous").scalar()
    # SQLite removes this file when the last connection closes.
    return mode, any(home.rglob("index.db-wal"))


def test_dagsters_history_stays_open_during_the_block_only(site):
    project = site.load()
    home = dagster_home(project)
    with open_instance(project) as instance:
        assert record_event(instance, home) == (FULL, False)
        with keep_history_open(home):
            assert record_event(instance, home) == (NORMAL, True)
        assert record_event(instance, home) == (FULL, False)


def test_a_users_database_is_left_alone(tmp_path):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/mine.db", poolclass=sa.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = wal")
    with keep_history_open(tmp_path / "dagster"):
        with engine.connect() as connection:
            assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == FULL
        assert not (tmp_path / "mine.db-wal").exists()
