telemetry: {enabled: false}
nux: {enabled: false}

# Without this, a run from the UI prints each of its events on the terminal. The run's page still has them all.
python_logs: {python_log_level: INFO}

run_queue:
  # Each run may use every core and the engine's memory limit. The queue goes by priority.
  max_concurrent_runs: 4
  dequeue_interval_seconds: 1
  tag_concurrency_limits:
    - {key: nyc_flows/flows, value: {applyLimitPerUniqueValue: true}, limit: 1}

# A slow source holds up only its own flow.
sensors: {use_threads: true, num_workers: 8}
schedules: {use_threads: true, num_workers: 4}

retention:
  sensor:
    purge_after_days: {skipped: 1, failure: 30}

compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
