"""Exports: a table mirrored as files in a folder or a bucket."""
