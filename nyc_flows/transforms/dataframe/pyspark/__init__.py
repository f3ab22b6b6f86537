"""PySpark's DataFrame interface. It writes Spark SQL, with the columns and functions of the sqlframe library."""
