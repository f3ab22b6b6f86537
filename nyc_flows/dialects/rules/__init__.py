"""Rules for single operations, such as a cast or a date shift. Each turns typed values into DuckDB SQL."""
