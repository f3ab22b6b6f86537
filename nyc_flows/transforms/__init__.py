"""SQL files, DataFrame code, recipes and nodes, each compiled to one query."""
