"""Writes sqlframe's columns as Spark SQL over the fields of a frame.

A column is a sqlglot tree. Our own facts about a node are kept in its `meta`: `parts` is a name as the user wrote it,
`origin` (or `origins`, for a star) is the frame's column that `frame.name` took, and `text` is SQL that stays text.
"""

import re
from collections.abc import Callable, Sequence

import sqlglot
from sqlframe.base.column import Column
from sqlglot import exp

from nyc_flows.dialects.compiler.compile_window import direction_of
from nyc_flows.model.errors import FlowsError
from nyc_flows.transforms.dataframe.fields import FrameField, fields_of_alias, find_descendant, find_field
from nyc_flows.transforms.dataframe.pyspark.sqlframe_patches import prepare_sqlframe
from nyc_flows.transforms.dataframe.steps import FrameSortKey

prepare_sqlframe()

# sqlframe gives a function's result an alias such as upper__name__, which the user did not ask for.
_MADE_UP_ALIAS = re.compile(r"[a-z]\w*__\w*__")

_WriteName = Callable[[exp.Column], str]


def backtick(name: str) -> str:
    """A name as Spark quotes it."""
    return "`" + name.replace("`", "``") + "`"


def to_column(name: Column | str) -> Column:
    """PySpark's `col`. Dots separate the parts of a name, except between backticks. Nothing else in it is SQL."""
    if not isinstance(name, str):
        return Column(name)
    parts = [quoted.replace("``", "`") or bare for quoted, bare in re.findall(r"`((?:[^`]|``)+)`|([^.`]+)", name)]
    if not parts:
        raise FlowsError("A column's name cannot be empty.")
    node = exp.Column(this=exp.Star()) if parts[-1] == "*" else exp.column(parts[-1], quoted=True)
    node.meta["parts"] = parts
    return Column(node)


def from_sql(text: str) -> Column:
    """PySpark's `expr`. The SQL stays text, because sqlglot would write it back with a slightly different meaning."""
    parsed = sqlglot.parse_one(text, read="spark")
    if parsed.is_star:
        return to_column(text.strip())
    if isinstance(parsed, exp.Alias):
        body = re.sub(r"(?i)\s+AS\s*$", "", text[: parsed.args["alias"].meta["start"]])
        return named(from_sql(body), parsed.alias)
    if isinstance(parsed, exp.Aliases):
        call = re.sub(r"(?i)(\s+AS)?\s*\(\s*$", "", text[: parsed.aliases[0].meta["start"]])
        return from_sql(call).alias(*(alias.name for alias in parsed.aliases))
    node = exp.Var(this=text)
    node.meta["text"] = text
    return Column(node)


def named(column: Column, name: str) -> Column:
    """The column with exactly this name. sqlframe's `alias` would parse the name as SQL."""
    renamed = column.alias("_")
    renamed.expression.meta["display_name"] = name
    return renamed


def select_fields(column: Column | str, fields: Sequence[FrameField]) -> list[FrameField]:
    """What selecting `column` gives: one field, or several for a star or a call such as posexplode."""
    node = to_column(column).expression
    if node.is_star:
        return _expand_star(node, fields)
    if isinstance(node, exp.Aliases) or isinstance(node.unalias(), exp.Posexplode):
        return _generated_fields(node, fields)
    alias = node.meta.get("display_name", node.alias) if isinstance(node, exp.Alias) else ""
    if alias and not _MADE_UP_ALIAS.fullmatch(alias):
        return [FrameField(alias, render(node.unalias(), fields))]
    return [_unnamed_field(node.unalias(), fields)]


def render(node: exp.Expr, fields: Sequence[FrameField]) -> str:
    """The expression as Spark SQL over these fields."""
    return _write(node, lambda column: _reference(column, fields), exact=True)


def sort_key(column: Column, fields: Sequence[FrameField]) -> FrameSortKey:
    """The column as a key to sort by. With no direction of its own, it ascends with nulls first."""
    key = column.expression.unalias()
    if not isinstance(key, exp.Ordered):
        key = exp.Ordered(this=key.copy(), nulls_first=True)
    return FrameSortKey(render(key.this, fields), direction_of(key))


def _unnamed_field(node: exp.Expr, fields: Sequence[FrameField]) -> FrameField:
    """A column, or a cast of one, keeps its name. Any other expression is named by its text."""
    if isinstance(node, exp.Var):
        parsed = sqlglot.parse_one(node.name, read="spark")
        node = parsed if isinstance(parsed, exp.Column) else node
    source = node.this if isinstance(node, exp.Cast) else node
    if not isinstance(source, exp.Column):
        name = _write(node, lambda column: _parts(column)[-1], exact=False).replace("count(*)", "count(1)")
        return FrameField(name, render(node, fields))
    field, path = _resolve(source, fields)
    name = _parts(source)[-1]
    return field.renamed(name) if source is node and not path else FrameField(name, render(node, fields))


def _generated_fields(node: exp.Expr, fields: Sequence[FrameField]) -> list[FrameField]:
    call = node.this if isinstance(node, exp.Aliases) else node.unalias()
    if "text" in call.meta:
        sql = _replace_names(call.meta["text"], lambda column: _reference(column, fields))
    else:
        sql = render(call, fields)
    return [FrameField(name, sql, generated=True) for name in node.meta.get("display_names", ["pos", "col"])]


def _write(root: exp.Expr, write_name: _WriteName, *, exact: bool) -> str:
    """The tree as SQL. Without `exact`, it is the simpler text that Spark uses for a column's name."""
    holder = exp.Paren(this=root.copy())
    for node in reversed(list(holder.dfs())):
        if isinstance(node, exp.Alias):
            node.replace(node.this)
        elif isinstance(node, exp.Column) and _is_field(node):
            node.replace(exp.Var(this=write_name(node)))
        elif "text" in node.meta:
            text = _replace_names(node.meta["text"], write_name)
            is_windowed = isinstance(node.parent, exp.Window) and node.arg_key == "this"
            node.replace(exp.Var(this=f"({text}\n)" if exact and not is_windowed else text))
        elif exact and isinstance(node, exp.Literal) and node.is_number and not node.is_int:
            # A Python float is a double. The same digits in SQL are a decimal.
            node.replace(exp.Var(this=f"{node.name}D"))
    return holder.this.sql(dialect="spark", normalize_functions="lower")


def _replace_names(text: str, write_name: _WriteName) -> str:
    columns = filter(_is_field, sqlglot.parse_one(text, read="spark").find_all(exp.Column))
    # sqlglot's tree holds some arguments twice. From the end, so that the positions of earlier names stay right.
    by_start = {column.parts[0].meta["start"]: column for column in columns}
    for start, column in sorted(by_start.items(), reverse=True):
        text = text[:start] + write_name(column) + text[column.this.meta["end"] + 1 :]
    return text


def _is_field(column: exp.Column) -> bool:
    """Whether the name is one of the frame's, and not a star, a lambda's parameter or part of a subquery."""
    outer = column.find_ancestor(exp.Lambda, exp.Query)
    while outer:
        if isinstance(outer, exp.Query):
            return False
        if _parts(column)[0].lower() in (parameter.name.lower() for parameter in outer.expressions):
            return False
        outer = outer.find_ancestor(exp.Lambda, exp.Query)
    return not column.is_star


def _parts(column: exp.Column) -> list[str]:
    *path, last = (part.name for part in column.parts)
    return column.meta.get("parts") or [*path, column.meta.get("display_name", last)]


def _reference(column: exp.Column, fields: Sequence[FrameField]) -> str:
    field, path = _resolve(column, fields)
    return ".".join([field.sql, *map(backtick, path)])


def _resolve(column: exp.Column, fields: Sequence[FrameField]) -> tuple[FrameField, list[str]]:
    """The field, and the path into it if it is a struct."""
    first, *rest = _parts(column)
    if origin := column.meta.get("origin"):
        return find_descendant(fields, origin, first), rest
    if rest and any(field.qualifier.lower() == first.lower() for field in fields):
        return find_field(fields, rest[0], first), rest[1:]
    return find_field(fields, first), rest


def _expand_star(node: exp.Expr, fields: Sequence[FrameField]) -> list[FrameField]:
    if origins := node.meta.get("origins"):
        return [find_descendant(fields, origin, name) for name, origin in origins]
    if qualifier := node.meta.get("parts", ["*"])[:-1]:
        return fields_of_alias(fields, qualifier[0])
    return [field for field in fields if not field.hidden]
