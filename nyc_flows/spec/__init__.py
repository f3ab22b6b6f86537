"""YAML and SQL files, read into validated models and the component graph."""
