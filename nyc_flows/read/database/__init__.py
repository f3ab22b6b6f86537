"""Reads a database's table or query."""
