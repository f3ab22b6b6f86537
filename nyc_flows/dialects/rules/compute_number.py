"""Arithmetic and rounding, with decimals kept exact and typed as the dialect types them."""

from dataclasses import replace
from decimal import Decimal
from functools import partial

from nyc_flows.dialects.core.semantics import Semantics
from nyc_flows.dialects.core.types import MAX_DIGITS, decimal, digits
from nyc_flows.dialects.core.value import Value, build, build_as, constant, null_on_error, retype
from nyc_flows.dialects.rules.unify_types import adopt_decimal, unify_types
from nyc_flows.sql.errors import QueryError

_DIGITS_IN_64_BITS = 18
_MOST_PLACES = 20


def compute_number(operator: str, dialect: Semantics, left: Value, right: Value) -> Value:
    """Applies one of the operators + - * / %. Dividing two integers gives a double."""
    left, right = adopt_decimal(dialect, [left, right])
    kinds = {left.family, right.family}
    if "decimal" in kinds and "float" not in kinds:
        return compute_decimal(operator, dialect, left, right)
    operands = [retype(left, "DOUBLE"), retype(right, "DOUBLE")] if operator == "/" else [left, right]
    template = f"$0 {operator} $1" if operator in "+-*" else _division(operator, dialect, right)
    left, right = unify_types(dialect, operands)
    return build(template, left.type, left, right)


def try_number(operator: str, dialect: Semantics, left: Value, right: Value) -> Value:
    """Like `compute_number`, but an overflow and a division by zero give null."""
    if operator not in "/%":
        return null_on_error(partial(compute_number, operator, dialect), [left, right])
    result = compute_number(operator, replace(dialect, lenient=True), left, right)
    if operator == "%" or result.family != "decimal":
        return result
    # Exact division also fails on some quotients that would fit, so only one that is sure not to fit becomes null.
    precision, scale = result.digits
    fits = f"abs(CAST($0 AS DOUBLE) / CAST($1 AS DOUBLE)) < 1.000001e{precision - scale}"
    return build(f"CASE WHEN {fits} THEN $2 END", result.type, left, right, result)


def compute_decimal(operator: str, dialect: Semantics, left: Value, right: Value) -> Value:
    """Applies an operator to exact numbers. The result has the decimal type that the dialect gives it."""
    target = dialect.decimal_result(operator, left.digits, right.digits)
    if operator == "/":
        return divide_exactly(left, _or_null(dialect, right), target)
    # p is a precision and s a scale, as in the vendors' formulas.
    (p1, s1), (p2, s2) = left.digits, right.digits
    if operator == "*" and s1 + s2 > MAX_DIGITS:
        raise QueryError(f"The product of {left.type} and {right.type} has too many decimal places. Round one first.")
    if operator == "*" and p1 + p2 > MAX_DIGITS and s1 + s2 >= _DIGITS_IN_64_BITS:
        return _multiply_in_parts(left, right, target)
    if operator == "%":
        # DuckDB turns to floats if it finds no decimal type for both.
        both = decimal(max(p1 - s1, p2 - s2) + max(s1, s2), max(s1, s2))
        return build_as("$0 % $1", target, retype(left, both), retype(_or_null(dialect, right), both))
    # DuckDB keeps the product of two 64-bit decimals in 64 bits, where it may not fit.
    wide = retype(left, decimal(MAX_DIGITS if p1 + p2 > _DIGITS_IN_64_BITS else p1, s1))
    return build_as(f"$0 {operator} $1", target, wide, retype(right, decimal(p2, s2)))


def divide_exactly(left: Value, right: Value, target: str, *, cut_off: bool = False) -> Value:
    """The quotient of exact numbers as the decimal type `target`. It is rounded, or with `cut_off` truncated.

    DuckDB divides decimals as floats. So this divides their digits as whole numbers, to one more place than is rounded
    to.
    """
    scale = min(digits(target)[1] + (0 if cut_off else 1), MAX_DIGITS)
    shift = scale - left.digits[1] + right.digits[1]
    up, down = (f"CAST('1{'0' * max(power, 0)}' AS HUGEINT)" for power in (shift, -shift))
    unit = f"CAST('{Decimal(1).scaleb(-scale):f}' AS {decimal(scale, scale)})"
    template = f"CAST($0 * {up} // $1 // {down} AS DECIMAL(38,0)) * {unit}"
    return build_as(template, target, _unscaled(left), _unscaled(right))


def divide_whole(dialect: Semantics, left: Value, right: Value) -> Value:
    """The quotient without its fraction, as in DIV."""
    left, right = unify_types(dialect, [left, right])
    if left.family == "float":
        raise QueryError("Whole division takes integers or decimals. Cast the operands, or use floor(a / b).")
    return build_as("$0 // $1", "BIGINT", _unscaled(left), _unscaled(_or_null(dialect, right)))


def round_number(function: str, value: Value, places: Value) -> Value:
    """Rounds to some decimal places by DuckDB's `function`, which is round, round_even or trunc.

    A float is rounded as the binary number that it is.
    """
    if value.family != "decimal":
        return build_as(f"{function}($0, $1)", value.type, value, retype(places, "INTEGER"))
    count = places.as_integer("number of decimal places")
    precision, scale = value.digits
    kept = min(scale, max(count, 0))
    target = decimal(max(precision - scale + 1, 1 - count) + kept, kept)
    return build_as(f"{function}($0, $1)", target, retype(value, decimal(precision + 1, scale)), constant(count))


def round_as_printed(function: str, value: Value, places: Value) -> Value:
    """Rounds as Java does, by the digits that it would print. So 2.675 goes up, though the float is below it."""
    if value.family != "float":
        return round_number(function, value, places)
    count = places.as_integer("number of decimal places")
    printed = "CAST(CAST($0 AS DOUBLE) AS VARCHAR)"
    if function == "round" and 0 <= count <= _MOST_PLACES:
        rounded = f"TRY_CAST({printed} AS {decimal(MAX_DIGITS, count)})"
    else:
        rounded = f"{function}(TRY_CAST({printed} AS {decimal(MAX_DIGITS, _MOST_PLACES)}), {count})"
    # Printing is slow, and decides nothing unless the value is all but halfway.
    scaled = f"CAST($0 AS DOUBLE) * 1e{count}"
    is_clear = f"abs({scaled}) < 1e11 AND abs({scaled} - round({scaled})) < 0.499"
    quick, exact = f"round(CAST($0 AS DOUBLE), {count}) + 0", f"coalesce(CAST({rounded} AS DOUBLE), $0)"
    return build_as(f"CASE WHEN {is_clear} THEN {quick} ELSE {exact} END", value.type, value)


def round_towards(function: str, float_result: str, value: Value) -> Value:
    """FLOOR or CEIL, as `function` says. For a float, the result has the type `float_result`."""
    if value.family == "integer":
        return retype(value, "BIGINT")
    if value.family == "float":
        return build_as(f"{function}($0)", float_result, value)
    precision, scale = value.digits
    return build_as(f"{function}($0)", decimal(precision - scale + (scale > 0), 0), value)


def round_towards_places(function: str, value: Value, places: Value) -> Value:
    """FLOOR or CEIL of an exact number, at a decimal place."""
    if value.family == "float":
        raise QueryError(f"{function}() with decimal places takes no float. Cast it to a decimal first.")
    exact = retype(value, decimal(*digits(value.type)))
    cut, count = round_number("trunc", exact, places), places.as_integer("number of decimal places")
    if count >= exact.digits[1]:
        return cut
    step = exact_literal(Decimal(1).scaleb(-count))
    # Cutting goes towards zero, so it is one step short on one side of zero.
    correction = "WHEN $0 < $1 THEN $0 + $2" if function == "ceil" else "WHEN $0 > $1 THEN $0 - $2"
    template = f"CASE {correction} ELSE $0 END"
    return build_as(template, cut.type, cut, exact, step)


def exact_literal(number: Decimal) -> Value:
    """A decimal literal whose type has just the digits that the number has."""
    whole, _, fraction = f"{abs(number):f}".partition(".")
    precision = len(whole.lstrip("0")) + len(fraction)
    if precision > MAX_DIGITS:
        raise QueryError(f"The number {number} has more than {MAX_DIGITS} digits.")
    type_ = decimal(precision, len(fraction))
    return Value(f"CAST('{number:f}' AS {type_})", type_, number)


def float_literal(text: str) -> Value:
    """A double literal."""
    return Value(f"CAST('{text}' AS DOUBLE)", "DOUBLE", Decimal(text))


def bigint_literal(number: int) -> Value:
    """An integer literal of 64 bits, or a decimal one if the number needs more."""
    if not -(2**63) <= number < 2**63:
        return exact_literal(Decimal(number))
    return Value(retype(constant(number), "BIGINT").sql, "BIGINT", number)


def _multiply_in_parts(left: Value, right: Value, target: str) -> Value:
    """Multiplies whole parts and fractions apart. One product with all its decimal places would overflow."""
    left_scale, right_scale = left.digits[1], right.digits[1]
    kept = max(left_scale, right_scale, digits(target)[1] + 1)
    left_fraction = f"CAST($0 - trunc($0) AS {decimal(MAX_DIGITS, left_scale)})"
    right_fraction = f"CAST($1 - trunc($1) AS {decimal(MAX_DIGITS, right_scale)})"
    template = f"trunc($0) * $1 + {left_fraction} * trunc($1) + trunc({left_fraction} * {right_fraction}, {kept})"
    return build_as(template, target, left, right)


def _division(operator: str, dialect: Semantics, divisor: Value) -> str:
    """The template for / or %. It checks for zero, by which DuckDB divides a float without an error."""
    if divisor.constant:
        return f"$0 {operator} $1"
    if dialect.lenient:
        return f"$0 {operator} nullif($1, 0)"
    return f"CASE WHEN $1 = 0 AND $0 IS NOT NULL THEN error('Division by zero.') ELSE $0 {operator} $1 END"


def _or_null(dialect: Semantics, divisor: Value) -> Value:
    """The divisor, with zero as null in a dialect where dividing by zero gives null."""
    return build("nullif($0, 0)", divisor.type, divisor) if dialect.lenient and not divisor.constant else divisor


def _unscaled(value: Value) -> Value:
    """The digits of an exact number, without its decimal point, as an integer."""
    precision, scale = value.digits
    if scale == 0:
        return retype(value, "HUGEINT")
    if precision + scale < MAX_DIGITS:
        return build_as(f"CAST($0 AS {decimal(MAX_DIGITS, scale)}) * {10**scale}", "HUGEINT", value)
    return build_as("replace(CAST($0 AS VARCHAR), '.', '')", "HUGEINT", value)
