"""What DuckDB says of a query.

`binder` asks DuckDB for a query's syntax tree (`syntax`) and its bound plan (`operators` and `expressions`, which the
three `*_reader` modules build). From the plan follow the columns that it reads (`usage`), where a column comes from
(`lineage`), a digest of its meaning (`fingerprint`) and its use of the clock (`volatility`).
"""
