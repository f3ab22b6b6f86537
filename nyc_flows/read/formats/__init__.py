"""Parses objects into rows, with one module or more for each file format."""
