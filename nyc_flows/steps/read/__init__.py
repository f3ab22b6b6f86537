"""The steps of read connectors: one for objects, and one for a database."""
