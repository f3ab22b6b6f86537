"""Writes sqlframe's columns as Spark SQL over the fields of a frame."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

# sqlframe asks for these two while it holds a lock of sqlglot's, and would deadlock with a thread that is loading them.
import sqlglot.dialects.duckdb
import sqlglot.optimizer.optimizer
from sqlframe.base.column import Column
from sqlglot import exp

from nyc_flows.dialects.compiler.compile_window import direction_of
from nyc_flows.model.errors import FlowsError, suggest
from nyc_flows.transforms.user_code import is_user_code

_MADE_UP_ALIAS = re.compile(r"[a-z]\w*__\w*__")


@dataclass(frozen=True)
class Field:
    name: str
    sql: str
    """How the next step's SQL refers to it."""
    history: tuple[tuple[str, str], ...] = ()
    """The step and SQL that it has had in each frame, newest first. `frame.name` finds it by these after a join."""
    qualifier: str = ""
    hidden: bool = False
    """A key that a join by name merged away. It answers only to a qualified name."""
    generated: bool = False
    """One of several columns that the same call gives, as posexplode does."""

    def as_(self, name: str) -> "Field":
        return replace(self, name=name)


def needs_spark(reason: str) -> FlowsError:
    return FlowsError(
        f"{reason}, and DataFrame code is compiled to a query before any row is read. "
        "Use a join or built-in functions, a pandas transform, or engine: {type: spark}."
    )


def _refuse_truth(_column: Column) -> bool:
    if is_user_code(sys._getframe(1)):
        raise FlowsError("A column is neither true nor false. Write & for and, | for or, ~ for not and F.when for if.")
    return True


# sqlframe's columns are all true, so `a and b` would quietly mean `b`. Its own code relies on that.
Column.__bool__ = _refuse_truth  # type: ignore[attr-defined]


def backtick(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def to_column(name: Column | str) -> Column:
    """Dots part a name, except between backticks. Nothing else in it is SQL."""
    if not isinstance(name, str):
        return Column(name)
    parts = [quoted.replace("``", "`") or bare for quoted, bare in re.findall(r"`((?:[^`]|``)+)`|([^.`]+)", name)]
    if not parts:
        raise FlowsError("A column's name cannot be empty.")
    node = exp.Column(this=exp.Star()) if parts[-1] == "*" else exp.column(parts[-1], quoted=True)
    node.meta["parts"] = parts
    return Column(node)


def verbatim(text: str) -> Column:
    """A column of SQL text. It stays text, because sqlglot would write it back with a slightly different meaning."""
    parsed = sqlglot.parse_one(text, read="spark")
    if parsed.is_star:
        return to_column(text.strip())
    if isinstance(parsed, exp.Alias):
        body = re.sub(r"(?i)\s+AS\s*$", "", text[: parsed.args["alias"].meta["start"]])
        return named(verbatim(body), parsed.alias)
    if isinstance(parsed, exp.Aliases):
        call = re.sub(r"(?i)(\s+AS)?\s*\(\s*$", "", text[: parsed.aliases[0].meta["start"]])
        return verbatim(call).alias(*(alias.name for alias in parsed.aliases))
    node = exp.Var(this=text)
    node.meta["text"] = text
    return Column(node)


def named(column: Column, name: str) -> Column:
    renamed = column.alias("_")
    renamed.expression.meta["display_name"] = name
    return renamed


def find_field(fields: Sequence[Field], name: str, qualifier: str = "") -> Field:
    in_scope = [f for f in fields if (f.qualifier.lower() == qualifier.lower() if qualifier else not f.hidden)]
    found = [field for field in in_scope if field.name.lower() == name.lower()]
    if not found:
        raise FlowsError(f"There is no column '{name}'.{suggest(name, (field.name for field in in_scope))}")
    return _only(found)


def select_fields(column: Column | str, fields: Sequence[Field]) -> list[Field]:
    """What selecting `column` gives: one field, or several for a star."""
    node = to_column(column).expression
    if node.is_star:
        return _expand_star(node, fields)
    if isinstance(node, exp.Aliases) or isinstance(node.unalias(), exp.Posexplode):
        return _generated_fields(node, fields)
    bare = node.unalias()
    alias = node.meta.get("display_name", node.alias) if isinstance(node, exp.Alias) else ""
    if alias and not _MADE_UP_ALIAS.fullmatch(alias):
        return [Field(alias, render(bare, fields))]
    if isinstance(bare, exp.Var):
        bare = parsed if isinstance(parsed := sqlglot.parse_one(bare.name, read="spark"), exp.Column) else bare
    source = bare.this if isinstance(bare, exp.Cast) else bare
    if not isinstance(source, exp.Column):
        return [Field(_default_name(bare), render(bare, fields))]
    field, path = _resolve(source, fields)
    name = _parts(source)[-1]
    return [field.as_(name) if source is bare and not path else Field(name, render(bare, fields))]


def _generated_fields(node: exp.Expr, fields: Sequence[Field]) -> list[Field]:
    call = node.this if isinstance(node, exp.Aliases) else node.unalias()
    sql = _splice(call.meta["text"], lambda c: _reference(c, fields)) if "text" in call.meta else render(call, fields)
    return [Field(name, sql, generated=True) for name in node.meta.get("display_names", ["pos", "col"])]


def render(node: exp.Expr, fields: Sequence[Field]) -> str:
    return _write(node, lambda column: _reference(column, fields), exact=True)


def sort_key(column: Column, fields: Sequence[Field]) -> tuple[str, str]:
    """The key's SQL, and its direction."""
    key = column.expression.unalias()
    key = key if isinstance(key, exp.Ordered) else exp.Ordered(this=key.copy(), nulls_first=True)
    return render(key.this, fields), direction_of(key)


def _default_name(node: exp.Expr) -> str:
    return _write(node, lambda column: _parts(column)[-1], exact=False).replace("count(*)", "count(1)")


def _write(root: exp.Expr, refer: Callable[[exp.Column], str], *, exact: bool) -> str:
    holder = exp.Paren(this=root.copy())
    for node in reversed(list(holder.dfs())):
        if isinstance(node, exp.Alias):
            node.replace(node.this)
        elif isinstance(node, exp.Column) and _is_field(node):
            node.replace(exp.Var(this=refer(node)))
        elif "text" in node.meta:
            text = _splice(node.meta["text"], refer)
            is_windowed = isinstance(node.parent, exp.Window) and node.arg_key == "this"
            node.replace(exp.Var(this=f"({text}\n)" if exact and not is_windowed else text))
        elif exact and isinstance(node, exp.Literal) and node.is_number and not node.is_int:
            # A Python float is a double. The same digits in SQL are a decimal.
            node.replace(exp.Var(this=f"{node.name}D"))
    return holder.this.sql(dialect="spark", normalize_functions="lower")


def _splice(text: str, refer: Callable[[exp.Column], str]) -> str:
    columns = [c for c in sqlglot.parse_one(text, read="spark").find_all(exp.Column) if _is_field(c)]
    for column in sorted(columns, key=lambda c: -c.this.meta["start"]):
        text = text[: column.parts[0].meta["start"]] + refer(column) + text[column.this.meta["end"] + 1 :]
    return text


def _is_field(column: exp.Column) -> bool:
    """Not a star, a lambda's parameter or part of a subquery."""
    outer: exp.Expr | None = column
    while outer := outer and outer.find_ancestor(exp.Lambda, exp.Query):
        if isinstance(outer, exp.Query) or _parts(column)[0].lower() in (p.name.lower() for p in outer.expressions):
            return False
    return not column.is_star


def _parts(column: exp.Expr) -> list[str]:
    assert isinstance(column, exp.Column)
    *path, last = (part.name for part in column.parts)
    return column.meta.get("parts") or [*path, column.meta.get("display_name", last)]


def _reference(column: exp.Column, fields: Sequence[Field]) -> str:
    field, path = _resolve(column, fields)
    return ".".join([field.sql, *map(backtick, path)])


def _resolve(column: exp.Column, fields: Sequence[Field]) -> tuple[Field, list[str]]:
    """The field, and the path into it if it is a struct."""
    first, *rest = _parts(column)
    if origin := column.meta.get("origin"):
        return _descendant(origin, first, fields), rest
    if rest and any(field.qualifier.lower() == first.lower() for field in fields):
        return find_field(fields, rest[0], first), rest[1:]
    return find_field(fields, first), rest


def _descendant(origin: tuple[str, str], name: str, fields: Sequence[Field]) -> Field:
    """In a join of a frame with one made from it, both sides descend from `origin`. The nearer is meant."""
    found = [field for field in fields if origin in field.history]
    if not found:
        raise FlowsError(f"The column '{name}' is from another DataFrame, or has been replaced. Use F.col('{name}').")
    nearest = min(field.history.index(origin) for field in found)
    return _only([field for field in found if field.history.index(origin) == nearest])


def _only(found: Sequence[Field]) -> Field:
    if len(found) > 1:
        fix = "Join by name, or give each side an alias and write F.col('side.name')."
        raise FlowsError(f"More than one column is called '{found[0].name}'. {fix}")
    return found[0]


def _expand_star(node: exp.Expr, fields: Sequence[Field]) -> list[Field]:
    if origins := node.meta.get("origins"):
        return [_descendant(origin, name, fields) for name, origin in origins]
    if qualifier := node.meta.get("parts", ["*"])[:-1]:
        if found := [field for field in fields if field.qualifier.lower() == qualifier[0].lower()]:
            return found
        raise FlowsError(f"No DataFrame here has the alias '{qualifier[0]}'. Name a struct's fields one by one.")
    return [field for field in fields if not field.hidden]
