"""Snowpark's functions. Each writes the call that Snowpark writes, and the snowflake dialect gives it its meaning."""

import re
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any, NoReturn

from nyc_flows.model.errors import FlowsError
from nyc_flows.transforms.dataframe.errors import cannot_compile
from nyc_flows.transforms.dataframe.snowpark.column import (
    SnowparkCase,
    SnowparkColumn,
    call,
    col,
    lit,
    sql_expr,
    to_column,
    to_condition,
)
from nyc_flows.transforms.dataframe.snowpark.types import DataType, TimestampType

_Function = Callable[..., SnowparkColumn]

# The functions that only pass their arguments to the SQL function of the same name, by Snowpark's parameters.
# In a parameter that is marked with ', a Python string is a value. In the others it is a column's name.
# A parameter that is marked with ? may be left out, and one that is marked with * takes all further arguments.
_PLAIN_FUNCTIONS = {
    "": """
        cume_dist current_date current_timestamp dense_rank getdate percent_rank pi rank row_number sysdate uuid_string
    """,
    "e": """
        abs acos any_value approx_count_distinct ascii asin atan avg cbrt ceil cos cosh day dayname dayofmonth dayofweek
        dayofyear degrees exp floor hour length lower max md5 median min minute mode month monthname ntile nullifzero
        quarter radians second sha1 sin sinh sqrt stddev stddev_pop stddev_samp sum tan tanh to_boolean try_to_boolean
        upper var_pop var_samp variance weekofyear year
    """,
    "col": "char chr reverse sign",
    "c": "ln",
    "expr": "booland_agg boolor_agg square zeroifnull",
    "n": "space",
    "array": "array_size",
    "percentile": "percentile_cont",
    "*e": "coalesce",
    "*cols": "concat concat_ws grouping",
    "*columns": "greatest greatest_ignore_nulls least least_ignore_nulls",
    "expr *args": "decode",
    "e1 e2": "equal_null ifnull",
    "expr1 expr2": "nullif",
    "expr1 expr2 expr3": "nvl2",
    "column1 column2": "corr covar_pop covar_samp",
    "col_to_return col_containing_maximum": "max_by",
    "col_to_return col_containing_minimum": "min_by",
    "dividend divisor": "div0 div0null",
    "y x": "atan2",
    "base x": "log",
    "left right": "pow",
    "e scale?": "round trunc",
    "e precision scale": "to_decimal",
    "e delimiters?": "initcap",
    "e trim_string?": "ltrim rtrim trim",
    "e len' pad": "lpad rpad",
    "e num_bits": "sha2",
    "s n'": "repeat",
    "str_expr length'": "left right",
    "str pos' len'?": "substring",
    "col string": "contains",
    "col str": "endswith startswith",
    "src source_alphabet target_alphabet": "translate",
    "string delimiter part_number": "split_part",
    "target_expr source_expr position'?": "charindex",
    "expr1 expr2 start_pos?": "position",
    "subject pattern' replacement'?": "replace",
    "subject pattern parameters?": "regexp_like",
    "c format'?": "to_char",
    "e fmt'?": """
        to_date to_double to_timestamp to_timestamp_ntz try_to_date try_to_double try_to_timestamp try_to_timestamp_ntz
    """,
    "part' e": "date_part",
    "part' expr": "date_trunc",
    "part' col1 col2": "dateadd datediff",
    "date_or_timestamp number_of_months'": "add_months",
    "date day_of_week'": "next_day",
    "expr part?": "last_day",
    "y m d": "date_from_parts",
    "year month day hour minute second": "timestamp_from_parts timestamp_ntz_from_parts",
}

_SYNONYMS = {
    "call_builtin": "call_function",
    "collect_list": "array_agg",
    "column": "col",
    "countDistinct": "count_distinct",
    "expr": "sql_expr",
    "from_unixtime": "to_timestamp",
    "function": "builtin",
    "mean": "avg",
    "nvl": "ifnull",
    "signum": "sign",
    "substr": "substring",
    "to_varchar": "to_char",
    "try_to_number": "try_to_decimal",
    "try_to_numeric": "try_to_decimal",
}

# Methods of a column that are functions too.
_METHODS = "asc asc_nulls_first asc_nulls_last desc desc_nulls_first desc_nulls_last equal_nan is_null"


def _plain_function(name: str, parameters: str) -> _Function:
    marked = {word.strip("*'?"): word for word in parameters.split()}
    signature = Signature([_parameter(parameter, marks) for parameter, marks in marked.items()])

    def function(*args: Any, **named: Any) -> SnowparkColumn:
        try:
            bound = signature.bind(*args, **named)
        except TypeError as error:
            raise FlowsError(f"Snowpark's {name} is supported as {name}{signature}: {error}.") from None
        arguments: list[SnowparkColumn] = []
        for parameter, given in bound.arguments.items():
            marks = marked[parameter]
            if given is None and "?" in marks:
                continue
            convert = lit if "'" in marks else to_column
            arguments += map(convert, given if "*" in marks else [given])
        return call(name, *arguments)

    return function


def _parameter(name: str, marks: str) -> Parameter:
    if "*" in marks:
        return Parameter(name, Parameter.VAR_POSITIONAL)
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None if "?" in marks else Parameter.empty)


def _method_as_function(name: str) -> _Function:
    return lambda column: getattr(to_column(column), name)()


def _call_function(function_name: str, *args: Any) -> SnowparkColumn:
    if not re.fullmatch(r"\w+", function_name):
        raise FlowsError(f"'{function_name}' is not the name of a built-in function.")
    return call(function_name, *args)


def _count(e: Any) -> SnowparkColumn:
    column = to_column(e)
    return call("count", column if column.star_of is None else 1)


def _nulls_ignored(function: SnowparkColumn, ignore_nulls: bool) -> SnowparkColumn:
    return SnowparkColumn((*function.pieces, " IGNORE NULLS")) if ignore_nulls else function


def _offset_function(name: str) -> _Function:
    def function(e: Any, offset: int = 1, default_value: Any = None, ignore_nulls: bool = False) -> SnowparkColumn:
        default = SnowparkColumn(lit(default_value).pieces)
        return _nulls_ignored(call(name, to_column(e), offset, default), ignore_nulls)

    return function


def _regexp_substr(
    subject: Any,
    pattern: Any,
    position: Any = 1,
    occurrence: Any = 1,
    regex_parameters: Any = None,
    group_num: Any = None,
) -> SnowparkColumn:
    parameters = lit("c") if regex_parameters is None else regex_parameters
    arguments = [subject, pattern, position, occurrence, parameters, *([] if group_num is None else [group_num])]
    return call("regexp_substr", *map(to_column, arguments))


def _regexp_replace(
    subject: Any, pattern: Any, replacement: Any = "", position: Any = 1, occurrences: Any = 0, *parameters: Any
) -> SnowparkColumn:
    return call("regexp_replace", to_column(subject), pattern, replacement, position, occurrences, *parameters)


def _regexp_count(subject: Any, pattern: Any, position: Any = 1, *parameters: Any) -> SnowparkColumn:
    return call("regexp_count", to_column(subject), pattern, position, *parameters)


def _regexp_extract(value: Any, regexp: Any, idx: Any) -> SnowparkColumn:
    return call("coalesce", call("regexp_substr", to_column(value), regexp, 1, 1, "e", idx), "")


def _try_to_decimal(e: Any, precision: int = 38, scale: int = 0, fmt: Any = None) -> SnowparkColumn:
    return call("try_to_decimal", to_column(e), *([] if fmt is None else [fmt]), precision, scale)


def _date_format(c: Any, fmt: Any) -> SnowparkColumn:
    """Despite its name, Snowpark gives this the pattern letters of Snowflake, and not Java's."""
    return call("to_char", call("to_char", to_column(c)).try_cast(TimestampType()), fmt)


def _unix_timestamp(e: Any, fmt: Any = None) -> SnowparkColumn:
    return call("date_part", "epoch_second", call("to_timestamp", to_column(e), *([] if fmt is None else [fmt])))


def _convert_timezone(target_timezone: Any, source_time: Any, source_timezone: Any = None) -> SnowparkColumn:
    zones = [target_timezone] if source_timezone is None else [source_timezone, target_timezone]
    return call("convert_timezone", *map(to_column, [*zones, source_time]))


def _cast(column: Any, to: DataType | str) -> SnowparkColumn:
    return to_column(column).cast(to)


def _udf(*_args: object, **_options: object) -> NoReturn:
    raise cannot_compile("A UDF runs Python on each row", "snowflake")


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: _plain_function(name, parameters)
        for parameters, names in _PLAIN_FUNCTIONS.items()
        for name in names.split()
    },
    **{name: _method_as_function(name) for name in _METHODS.split()},
    "col": col,
    "lit": lit,
    "sql_expr": sql_expr,
    "call_function": _call_function,
    "builtin": lambda function_name: lambda *args: _call_function(function_name, *args),
    "cast": _cast,
    "try_cast": lambda column, to: to_column(column).try_cast(to),
    "when": SnowparkCase(()).when,
    "iff": lambda condition, expr1, expr2: call("iff", to_condition(condition), expr1, expr2),
    "not_": lambda e: ~to_column(e),
    "negate": lambda e: -to_column(e),
    "log2": lambda x: call("log", 2, to_column(x)),
    "log10": lambda x: call("log", 10, to_column(x)),
    "try_to_decimal": _try_to_decimal,
    # Text.
    "instr": lambda str, substr: call("position", substr, to_column(str)),
    "locate": lambda expr1, expr2, start_pos=1: call("charindex", expr1, to_column(expr2), start_pos),
    "regexp_count": _regexp_count,
    "regexp_extract": _regexp_extract,
    "regexp_replace": _regexp_replace,
    "regexp_substr": _regexp_substr,
    # Times.
    "convert_timezone": _convert_timezone,
    "date_add": lambda col, num_of_days: call("dateadd", "day", to_column(num_of_days), to_column(col)),
    "date_sub": lambda col, num_of_days: call("dateadd", "day", -to_column(num_of_days), to_column(col)),
    "daydiff": lambda col1, col2: call("datediff", "day", to_column(col2), to_column(col1)),
    "date_format": _date_format,
    "unix_timestamp": _unix_timestamp,
    # Aggregates and window functions.
    "count": _count,
    "count_distinct": lambda *cols: call("count", *map(to_column, cols), distinct=True),
    "sum_distinct": lambda e: call("sum", to_column(e), distinct=True),
    "array_agg": lambda col, is_distinct=False: call("array_agg", to_column(col), distinct=is_distinct),
    "listagg": lambda e, delimiter="", is_distinct=False: call(
        "listagg", to_column(e), delimiter, distinct=is_distinct
    ),
    "lag": _offset_function("lag"),
    "lead": _offset_function("lead"),
    "first_value": lambda e, ignore_nulls=False: _nulls_ignored(call("first_value", to_column(e)), ignore_nulls),
    "last_value": lambda e, ignore_nulls=False: _nulls_ignored(call("last_value", to_column(e)), ignore_nulls),
    "nth_value": lambda e, n, ignore_nulls=False: _nulls_ignored(call("nth_value", to_column(e), n), ignore_nulls),
    **dict.fromkeys(["udf", "udaf", "udtf", "pandas_udf", "pandas_udtf", "call_udf"], _udf),
}

FUNCTIONS = _FUNCTIONS | {synonym: _FUNCTIONS[name] for synonym, name in _SYNONYMS.items()}
"""Every supported function by its name."""
