"""Write connectors, which keep files or a database table equal to a table of the store."""
