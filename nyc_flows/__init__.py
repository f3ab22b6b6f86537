"""Declarative dataflows on Dagster that recompute only what a change can affect."""

__version__ = "0.1.0"
