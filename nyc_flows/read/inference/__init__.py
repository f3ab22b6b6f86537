"""Decides the names and types of a table's columns from the values in its objects."""
