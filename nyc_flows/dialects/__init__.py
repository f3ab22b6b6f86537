"""Translates the SQL of Spark, Snowflake, BigQuery and Hive into DuckDB SQL that gives the same values."""
