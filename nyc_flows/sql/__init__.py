"""Queries in any dialect, turned into DuckDB SQL that means the same."""
