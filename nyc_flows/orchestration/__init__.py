"""Everything that knows Dagster's assets and runs."""
