"""The environment variables and files that Python code reads, which are inputs of its table like any other."""
