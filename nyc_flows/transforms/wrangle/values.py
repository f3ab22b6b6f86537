"""Directives that change a column's values. Casts go through Spark SQL, which follows Java too."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlglot import exp

from nyc_flows.dialects.core.value import Value, build, constant, retype
from nyc_flows.dialects.rules.cast_value import cast_value
from nyc_flows.dialects.rules.change_case import lower_case, upper_case
from nyc_flows.dialects.rules.format_time import PatternElement, PatternLanguage, parse_time
from nyc_flows.dialects.rules.guard_regex import guard_java_regex
from nyc_flows.dialects.rules.match_text import refuse_empty_matches
from nyc_flows.dialects.rules.read_regex import read_regex
from nyc_flows.dialects.vendors.spark import SPARK
from nyc_flows.dialects.vendors.standard import capitalize
from nyc_flows.dialects.vendors.time_patterns import JAVA, OLD_JAVA
from nyc_flows.engines.duck import Duck
from nyc_flows.model.schema import TIME_TYPES, Column, literal, quote
from nyc_flows.sql.errors import QueryError
from nyc_flows.transforms.stages import Stages, quote_in
from nyc_flows.transforms.wrangle.call import Directive, DirectiveCall
from nyc_flows.transforms.wrangle.sed import read_substitution

_TYPES = {
    "short": "smallint",
    "int": "int",
    "integer": "int",
    "long": "bigint",
    "float": "float",
    "double": "double",
    "decimal": "decimal",
    "string": "string",
    "bytes": "binary",
    "boolean": "boolean",
    "bool": "boolean",
}
_ROUNDINGS = {"half_even": "bround", "half_up": "round"}
_SPACES = r"[\t-\r\x{85}\x{180E}\p{Z}]+"
# Wrangler reads a short year by today's date, but a table may not depend on when it was built.
_SIMPLE_DATE = replace(
    OLD_JAVA,
    elements={**OLD_JAVA.elements, "yy": JAVA.elements["yy"], "EEE": PatternElement("%a", "[a-z]{3}")},
    century_starts=1950,
)


def as_text(column: Column) -> str:
    """SQL for the column as text. A float is printed as Java prints it."""
    value = Value(quote(column.name), column.type)
    return (cast_value(SPARK, value, "VARCHAR") if value.family == "float" else retype(value, "VARCHAR")).sql


def text_and_regex(column: Column, java_regex: str) -> tuple[str, str]:
    """SQL for the column as the text to match, and the regular expression as DuckDB reads it."""
    text = guard_java_regex(Value(as_text(column), "VARCHAR"), constant(java_regex))
    return text.sql, read_regex(java_regex)


def _set_type(call: DirectiveCall) -> Stages:
    column, type_ = call.column(), _TYPES[call.choice(_TYPES)]
    value = quote_in("spark", column.name)
    if column.type == "VARCHAR" and type_ not in ("string", "binary"):
        value = f"CASE WHEN trim({value}) <> '' THEN {value} END"
    if type_ == "boolean" and column.type != "BOOLEAN":
        # As in Wrangler: 'yes', '1' and -1 are false.
        value = f"lower({value}) = 'true'" if column.type == "VARCHAR" else f"{value} > 0"
    if type_ == "binary" and column.type not in ("VARCHAR", "BLOB"):
        raise call.error(f"Only text can become bytes, and '{column.name}' is {column.type}.")
    if type_ == "decimal":
        value, type_ = _rounded(call, value)
    return call.table.assign([(column.name, f"CAST({value} AS {type_})")], call.where, "spark")


def _rounded(call: DirectiveCall, value: str) -> tuple[str, str]:
    scale = int(call.choice([str(n) for n in range(18)], default="9"))
    function = _ROUNDINGS[call.choice(_ROUNDINGS, default="half_even")]
    return f"{function}(CAST({value} AS decimal(38, 18)), {scale})", f"decimal(38, {scale})"


def _change_text(change: Callable[[Value], Value], call: DirectiveCall) -> Stages:
    """As in Wrangler, a column that is not text is left alone."""
    names = [column.name for column in call.columns() if column.type == "VARCHAR"]
    return call.table.assign([(name, change(Value(quote(name), "VARCHAR")).sql) for name in names], call.where)


def _strip(pattern: str) -> Callable[[DirectiveCall], Stages]:
    return partial(_change_text, partial(build, f"regexp_replace($0, '{pattern}', '', 'g')", "VARCHAR"))


def _title_case(text: Value) -> Value:
    return build(capitalize(r"\s"), "VARCHAR", text)


def _fill_null_or_empty(call: DirectiveCall) -> Stages:
    column, filler = call.column(), call.text()
    value = f"nullif({quote(column.name)}, '')" if column.type == "VARCHAR" else quote(column.name)
    filled = f"coalesce({value}, CAST({literal(filler)} AS {column.type}))"
    if column.type != "VARCHAR" and not _holds(column.type, filler):
        raise call.error(f"'{filler}' is not a {column.type}. Put set-type :{column.name} string before this line.")
    return call.table.assign([(column.name, filled)], call.where)


def _holds(type_: str, text: str) -> bool:
    """Whether the type takes the text without rounding it."""
    cast = f"TRY_CAST($1 AS {type_})"
    is_exact = f"{cast} = TRY_CAST($1 AS DOUBLE)" if "INT" in type_ or "DECIMAL" in type_ else f"{cast} IS NOT NULL"
    with Duck().connect() as connection:
        return bool(connection.execute(f"SELECT {is_exact}", [text]).fetchall()[0][0])


def _find_and_replace(call: DirectiveCall) -> Stages:
    """As in Wrangler, a column that is not text is left alone."""
    columns = [column for column in call.columns() if column.type == "VARCHAR"]
    pattern, replacement, flags = read_substitution(call)
    if replacement and "g" in flags:
        refuse_empty_matches(constant(pattern))
    replaced = []
    for column in columns:
        text, regex = text_and_regex(column, pattern)
        arguments = ", ".join(map(literal, (regex, replacement, flags)))
        replaced.append((column.name, f"regexp_replace({text}, {arguments})"))
    return call.table.assign(replaced, call.where)


def _parse_date(language: PatternLanguage, call: DirectiveCall) -> Stages:
    column, pattern = call.column(), constant(call.text())
    if column.type in TIME_TYPES:
        return call.table
    try:
        parsed = parse_time(language, False, Value(f"nullif({as_text(column)}, '')", "VARCHAR"), pattern)
    except QueryError as error:
        raise call.error(error.message) from None
    return call.table.assign([(column.name, parsed.sql)], call.where)


def _format_date(call: DirectiveCall) -> Stages:
    column, pattern = call.column(), exp.Literal.string(call.text()).sql(dialect="spark")
    if column.type not in TIME_TYPES:
        raise call.error(f"'{column.name}' is {column.type}. Put parse-as-simple-date before this line.")
    formatted = f"date_format({quote_in('spark', column.name)}, {pattern})"
    return call.table.assign([(column.name, formatted)], call.where, "spark")


DIRECTIVES = {
    "set-type": Directive(":column type [scale [half_even|half_up]]", _set_type),
    "fill-null-or-empty": Directive(":column 'value'", _fill_null_or_empty),
    "trim": Directive(":column", _strip(f"^{_SPACES}|{_SPACES}$")),
    "ltrim": Directive(":column", _strip(f"^{_SPACES}")),
    "rtrim": Directive(":column", _strip(f"{_SPACES}$")),
    "uppercase": Directive(":column", partial(_change_text, upper_case)),
    "lowercase": Directive(":column", partial(_change_text, lower_case)),
    "titlecase": Directive(":column", partial(_change_text, _title_case)),
    "find-and-replace": Directive(":column[,:column...] s/pattern/replacement/[gi]", _find_and_replace),
    "parse-as-simple-date": Directive(":column pattern", partial(_parse_date, _SIMPLE_DATE)),
    "parse-as-datetime": Directive(":column pattern", partial(_parse_date, JAVA)),
    "format-date": Directive(":column pattern", _format_date),
    "format-datetime": Directive(":column pattern", _format_date),
}
