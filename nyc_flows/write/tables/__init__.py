"""A table mirrored in a database."""
