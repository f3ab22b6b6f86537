"""TPC-H and TPC-DS as nyc_flows projects. Their data and queries come from DuckDB's extensions at run time."""
