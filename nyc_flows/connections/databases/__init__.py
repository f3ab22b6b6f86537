"""Databases: opening them, and copying a table or a query out with exact types."""
