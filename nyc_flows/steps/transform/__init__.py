"""The step of a transform."""
