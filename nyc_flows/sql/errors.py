"""What is wrong with a query, by its line in the query's own text."""

from collections.abc import Collection

from nyc_flows.model.errors import suggest


class QueryError(Exception):
    """An error in the user's query. The caller adds the file, and the line at which the query starts."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


def not_one_select(line: int | None = None) -> QueryError:
    """The error for a text that is anything but one SELECT."""
    return QueryError("A query is exactly one SELECT statement.", line)


def not_an_input(name: str, inputs: Collection[str], line: int | None = None) -> QueryError:
    """The error for a table that the query names, and that is not one of its inputs."""
    if name.lower() in inputs:
        return QueryError(f"'{name}' is an input: write it as {{{{{name}}}}}.", line)
    return QueryError(
        f"A query reads only its inputs, and '{name}' is not one. "
        f"Name a table of this flow as {{{{name}}}}.{suggest(name, inputs)}",
        line,
    )


UNKNOWN_CONSTRUCT = "a construct that the planner does not know"


class UnreadableQueryError(Exception):
    """The query may be valid, but we cannot tell how DuckDB understands it. The message names the construct."""
