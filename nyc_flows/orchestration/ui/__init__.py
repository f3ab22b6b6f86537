"""What the Dagster UI shows of a materialization: figures, previews and charts."""
