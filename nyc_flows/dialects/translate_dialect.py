"""Translates a query from a dialect other than DuckDB's. A function or clause that has no rule is an error."""

from collections.abc import Mapping

from nyc_flows.dialects.compiler.compile_expression import compile_expression
from nyc_flows.dialects.compiler.compile_query import compile_query
from nyc_flows.dialects.compiler.resolve_name import Relation, Scope
from nyc_flows.dialects.core.parse_query import parse_query
from nyc_flows.dialects.core.types import family
from nyc_flows.dialects.vendors.bigquery import BIGQUERY
from nyc_flows.dialects.vendors.hive import HIVE
from nyc_flows.dialects.vendors.snowflake import SNOWFLAKE
from nyc_flows.dialects.vendors.spark import DATABRICKS, SPARK
from nyc_flows.model.schema import Schema
from nyc_flows.sql.errors import QueryError

DIALECTS = {dialect.name: dialect for dialect in (SPARK, DATABRICKS, HIVE, SNOWFLAKE, BIGQUERY)}


def translate_dialect(text: str, dialect: str, inputs: Mapping[str, Schema]) -> Relation:
    """The query in DuckDB SQL. In `text`, each input already goes by the name of its view."""
    scope = Scope(DIALECTS[dialect], inputs, compile_query, compile_expression)
    try:
        relation = scope.query(parse_query(text, dialect))
    except RecursionError:
        raise QueryError("The query nests too deeply. Move a part of it to a CTE or another transform.") from None
    for name, type_ in relation.columns:
        if family(type_) == "interval":
            raise QueryError(f"Column '{name}' is an interval, which a table cannot hold. Cast it to a number.")
    return relation
