"""Finds the objects that a read connector takes, and which of them have changed."""
