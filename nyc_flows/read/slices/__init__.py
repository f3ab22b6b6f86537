"""Decides which slices a sync must parse, and writes them to the store."""
