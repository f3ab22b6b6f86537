"""Translates the SQL of Spark, Snowflake, BigQuery and Hive into DuckDB SQL that gives the same values.

`translate.py` is the entry point. Imports go one way: `translate` > `vendors` and `compiler` > `rules` > `core`.
"""
