"""Directives that choose, name and add columns."""

import re
from collections.abc import Callable

from nyc_flows.model.schema import literal, quote
from nyc_flows.transforms.stages import Stages
from nyc_flows.transforms.wrangle.call import Directive, DirectiveCall
from nyc_flows.transforms.wrangle.sed import read_substitution
from nyc_flows.transforms.wrangle.values import as_text, text_and_regex

MOST_PARTS = 1000


def _drop(call: DirectiveCall) -> Stages:
    return call.table.drop(call.names(), call.where)


def _keep(call: DirectiveCall) -> Stages:
    kept = call.columns()
    return call.table.drop((column.name for column in call.table.columns if column not in kept), call.where)


def _rename(call: DirectiveCall) -> Stages:
    old, new = call.column().name, call.name()
    return _rename_all(call, lambda name: new if name == old else name)


def _swap(call: DirectiveCall) -> Stages:
    a, b = call.column().name, call.column().name
    return _rename_all(call, lambda name: {a: b, b: a}.get(name, name))


def _set_headers(call: DirectiveCall) -> Stages:
    names = call.names()
    if len(names) > len(call.table.columns):
        raise call.error(f"There are {len(names)} names for {len(call.table.columns)} columns.")
    new = {column.name: name for column, name in zip(call.table.columns, names, strict=False)}
    return _rename_all(call, lambda name: new.get(name, name))


def _cleanse_column_names(call: DirectiveCall) -> Stages:
    return _rename_all(call, lambda name: re.sub(r"[^a-z0-9_]", "_", name.strip().lower()))


def _change_column_case(call: DirectiveCall) -> Stages:
    case = call.choice(("lower", "lowercase", "upper", "uppercase"), default="lower")
    return _rename_all(call, str.upper if case.startswith("upper") else str.lower)


def _columns_replace(call: DirectiveCall) -> Stages:
    pattern, replacement, flags = read_substitution(call)
    options = {"count": 0 if "g" in flags else 1, "flags": re.IGNORECASE if "i" in flags else 0}
    try:
        return _rename_all(call, lambda name: re.sub(pattern, replacement.replace(r"\0", r"\g<0>"), name, **options))
    except re.error as error:
        raise call.error(f"The script is wrong: {error}.") from None


def _rename_all(call: DirectiveCall, rename: Callable[[str], str]) -> Stages:
    seen: dict[str, str] = {}
    for old, _ in call.table.columns:
        if not (new := rename(old)):
            raise call.error(f"This leaves the column '{old}' with no name.")
        if seen.setdefault(new.lower(), old) != old:
            raise call.error(f"Both '{seen[new.lower()]}' and '{old}' would be called '{new}'.")
    return call.table.rename(((rename(old), old) for old in seen.values()), call.where)


def _copy(call: DirectiveCall) -> Stages:
    source, name = call.column(), call.name()
    force = call.choice(("true", "false"), default="false") == "true"
    if not force and any(column.name.lower() == name.lower() for column in call.table.columns):
        raise call.error(f"There is already a column '{name}'. Add true to replace it.")
    return call.table.assign([(name, quote(source.name))], call.where)


def _merge(call: DirectiveCall) -> Stages:
    first, second, name = call.column(), call.column(), call.name()
    separator = call.text().encode("latin-1", "backslashreplace")
    try:
        merged = f"{as_text(first)} || {literal(separator.decode('unicode_escape'))} || {as_text(second)}"
    except UnicodeDecodeError:
        raise call.error("Write a backslash in the separator as \\\\.") from None
    return call.table.assign([(name, merged)], call.where)


def _set_column(call: DirectiveCall) -> Stages:
    name = call.name()
    sql, dialect = call.expression()
    return call.table.assign([(name, sql)], call.where, dialect)


def _split_to_columns(call: DirectiveCall) -> Stages:
    """Wrangler makes as many columns as the rows have parts. A table's columns cannot depend on its rows."""
    column, given = call.column(), call.last(r"\d+")
    mentioned = re.findall(rf"(?i)\b{re.escape(column.name)}_(\d+)\b", call.later)
    count = int(given) if given else max([2, *map(int, mentioned)])
    if not 0 < count <= MOST_PARTS:
        raise call.error(f"The number of columns must be from 1 to {MOST_PARTS}.")
    # Java leaves out the empty parts at the end.
    text, separator = text_and_regex(column, call.text())
    trimmed = f"regexp_replace({text}, {literal(f'(?:{separator})+$')}, '')"
    split = f"regexp_split_to_array({trimmed}, {literal(separator)})"
    parts = f"CASE WHEN {trimmed} <> '' OR {as_text(column)} = '' THEN {split} END"
    if not given:
        message = (
            f"split-to-columns: {column.name} has more than {count} parts. Add the number to keep to the directive."
        )
        parts = f"CASE WHEN len({parts}) > {count} THEN error({literal(message)}) ELSE {parts} END"
    return call.table.assign(((f"{column.name}_{n}", f"({parts})[{n}]") for n in range(1, count + 1)), call.where)


DIRECTIVES = {
    "drop": Directive(":column[,:column...]", _drop),
    "keep": Directive(":column[,:column...]", _keep),
    "rename": Directive(":old :new", _rename),
    "swap": Directive(":first :second", _swap),
    "set-headers": Directive(":name[,:name...]", _set_headers),
    "cleanse-column-names": Directive("", _cleanse_column_names),
    "change-column-case": Directive("[lower|upper]", _change_column_case),
    "columns-replace": Directive("s/pattern/replacement/[gi]", _columns_replace),
    "copy": Directive(":source :new [true]", _copy),
    "merge": Directive(":first :second :new 'separator'", _merge),
    "set-column": Directive(":column expression", _set_column),
    "split-to-columns": Directive(":column 'regex' [columns]", _split_to_columns),
}
