"""DataFrame code in the style of PySpark and Snowpark, compiled to Spark SQL."""
