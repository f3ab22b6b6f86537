"""The steps from a dialect's syntax tree to typed DuckDB SQL, one a file."""
