"""Tells Snowpark code from PySpark code by its text. Most calls are valid in both, and many mean different things."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nyc_flows.spec.components import Transform

# Methods and functions that Snowpark has and PySpark does not.
_SNOWPARK_CALLS = """
    as_ cache_result create_dataframe create_or_replace_temp_view create_temp_view cross_join except_ group_by iff in_
    is_not_null is_null minus natural_join order_by partition_by print_schema range_between rows_between select_expr
    sql_expr to_df union_all union_all_by_name union_by_name unionAllByName with_column with_column_renamed with_columns
    within_group
""".split()  # noqa: SIM905
_SNOWPARK_CONSTANTS = ("UNBOUNDED_PRECEDING", "UNBOUNDED_FOLLOWING", "CURRENT_ROW")

IMPORTS_SNOWPARK = "it imports snowflake.snowpark"


def why_snowpark(transform: Transform) -> str | None:
    """The reason to read a transform's code as Snowpark's, as a clause for a message. None if it is PySpark's."""
    nodes = list(_nodes(transform))
    imported = {f"{module}." for _, node in nodes for module in _imported_modules(node)}

    def imports(package: str) -> bool:
        return any(module.startswith(f"{package}.") for module in imported)

    if imports("snowflake.snowpark"):
        return IMPORTS_SNOWPARK
    if imports("pyspark"):
        return None
    for file, node in nodes:
        if name := _snowpark_name(node):
            return f"{file.name}:{getattr(node, 'lineno', 1)} uses {name}"
    if transform.dialect == "snowflake" and not imports("nyc_flows.functions"):
        return "its dialect is snowflake"
    return None


def _nodes(transform: Transform) -> Iterator[tuple[Path, ast.AST]]:
    assert transform.python
    for file, source in transform.python.sources.items():
        # Running the file reports a syntax error, with its line.
        with suppress(SyntaxError, ValueError):
            yield from ((file, node) for node in ast.walk(ast.parse(source)))


def _imported_modules(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return []


def _snowpark_name(node: ast.AST) -> str | None:
    """The name in this node that only Snowpark has, if there is one."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        # PySpark has equal_null as a function of two columns, and Snowpark also as a method of one.
        is_method_equal_null = node.func.attr == "equal_null" and len(node.args) == 1
        return node.func.attr if node.func.attr in _SNOWPARK_CALLS or is_method_equal_null else None
    if isinstance(node, ast.Attribute) and node.attr in _SNOWPARK_CONSTANTS:
        return node.attr
    if isinstance(node, ast.ImportFrom) and node.module == "nyc_flows.functions":
        return next((alias.name for alias in node.names if alias.name in _SNOWPARK_CALLS), None)
    if isinstance(node, ast.arg) and node.annotation and ast.unparse(node.annotation).strip("'") == "Session":
        return "the annotation Session"
    return None
