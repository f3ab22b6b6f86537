"""What DuckDB says of a query: its syntax tree, its columns, and the input columns that it reads."""
