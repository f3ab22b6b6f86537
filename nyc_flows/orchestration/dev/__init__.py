"""The `dev` command: a local Dagster UI and daemon."""
