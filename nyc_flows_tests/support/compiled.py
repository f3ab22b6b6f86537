"""Compiles one transform and runs its query on inputs given as DuckDB SQL, with no store."""

import textwrap

from nyc_flows.engines.duck import Duck
from nyc_flows.model.schema import select_as, stored_schema
from nyc_flows.sql.query import define_input
from nyc_flows.transforms.compile import compile_transform


def declare(site, settings, inputs=(), at="team/f"):
    """The transform `t`, whose settings start on line 3 of flow.yaml."""
    body = textwrap.indent(textwrap.dedent(settings).strip("\n"), "    ")
    site.flow(f"transform:\n  t:\n{body}\n", at=at, **dict.fromkeys(inputs, "SELECT 1"))
    return site.load().find(f"{at.partition('/')[2]}.t")


def compile_on(transform, inputs):
    with Duck().connect() as connection:
        return compile_transform(transform, {name: stored_schema(connection.sql(sql)) for name, sql in inputs.items()})


def evaluate(transform, inputs):
    """The result as an Arrow table."""
    query = compile_on(transform, inputs)
    with Duck().connect() as connection:
        for name, sql in inputs.items():
            connection.execute(define_input(name, sql))
        return connection.sql(select_as(query.columns, query.sql)).to_arrow_table()
