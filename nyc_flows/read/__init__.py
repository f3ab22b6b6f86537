"""Turns a source's objects or database rows into the slices of a table.

Imports go one way: database > slices > formats > inference > listing > settings.
"""
