"""The Spark engine. Importing it does not import PySpark."""
