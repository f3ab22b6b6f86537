telemetry: {enabled: false}
nux: {enabled: false}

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
