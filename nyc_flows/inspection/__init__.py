"""Answers questions about a project and its tables, and changes neither."""
