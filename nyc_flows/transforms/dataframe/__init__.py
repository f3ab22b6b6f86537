"""Compiles DataFrame code to a query, by running it on frames that have columns and no rows.

The modules here are shared. `pyspark/` has PySpark's interface and writes Spark SQL, and `snowpark/` has Snowpark's
and writes Snowflake SQL.
"""
