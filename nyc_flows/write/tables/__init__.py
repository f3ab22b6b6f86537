"""A table of the store, mirrored in a database."""
