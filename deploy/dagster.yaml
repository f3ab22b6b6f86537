# A Dagster instance that several machines share. Copy this file into $DAGSTER_HOME. See docs/how-to/deployment.md.
storage:
  postgres:
    postgres_db:
      # SQLAlchemy's default driver is psycopg 3, with which dagster-postgres cannot store an event.
      scheme: postgresql+psycopg2
      hostname: {env: DAGSTER_PG_HOST}
      port: {env: DAGSTER_PG_PORT}
      db_name: {env: DAGSTER_PG_DB}
      username: {env: DAGSTER_PG_USERNAME}
      password: {env: DAGSTER_PG_PASSWORD}

telemetry: {enabled: false}
nux: {enabled: false}

# Without this, a run from the UI prints each of its events on the terminal. The run's page still has them all.
python_logs: {python_log_level: INFO}

run_queue:
  max_concurrent_runs: 8
  dequeue_interval_seconds: 1
  # One queued run of a flow at a time. Runs that race anyway are settled when they commit.
  tag_concurrency_limits:
    - {key: nyc_flows/flows, value: {applyLimitPerUniqueValue: true}, limit: 1}

sensors: {use_threads: true, num_workers: 8}
schedules: {use_threads: true, num_workers: 4}

retention:
  sensor:
    purge_after_days: {skipped: 1, failure: 30}

# Captured output would stay on the machine that ran the step. Events and errors go to PostgreSQL.
compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
