"""Reads a number from text by a format such as 'S$999,099.99'."""

import re

from nyc_flows.dialects.core.value import Value, build, constant
from nyc_flows.dialects.rules.cast_value import checked_decimal
from nyc_flows.sql.errors import QueryError

_FORMAT = re.compile(
    r"(?P<before>S|MI)?(?P<currency>[$L])?(?P<whole>[09,G]*)(?:[.D](?P<fraction>[09]*))?(?P<after>S|MI)?", re.IGNORECASE
)
_SIGNS = {"": "", "S": "[+-]?", "MI": "-?"}


def read_number(safe: bool, text: Value, format_: Value, target: str | None = None, *, loose: bool = False) -> Value:
    """The number as the decimal type `target`, or by default the type that the format describes.

    With `safe`, text that does not fit gives null. With `loose`, as in Snowflake, the text may have a sign though the
    format has no S, and may lack a digit for a 0.
    """
    parts = _FORMAT.fullmatch(format_.as_text("format"))
    if not parts or not re.search("[09]", parts[0]):
        raise QueryError(
            f"The number format '{format_.constant}' is not supported. It may hold S, MI, $, 0, 9, ',' and '.'."
        )
    places = len(parts["fraction"] or "")
    target = target or checked_decimal(len(re.findall("[09]", parts["whole"])) + places, places)
    digits = "CASE WHEN contains($0, '-') THEN '-' ELSE '' END || regexp_replace($0, '[^0-9.]', '', 'g')"
    packed = "$0" if loose else r"regexp_replace($0, '([\d.])\s+', '\1', 'g')"
    read = f"TRY_CAST(CASE WHEN regexp_full_match({packed}, $1) THEN {digits} END AS {target})"
    if not safe:
        read = f"coalesce({read}, error('Cannot read ''' || $0 || ''' with the format ' || $2 || '.'))"
    return build(read, target, text, constant(_shape(parts, loose)), format_)


def _shape(parts: re.Match[str], loose: bool) -> str:
    """A regular expression for the text that a format accepts."""
    before, after = (_SIGNS[(parts[name] or "").upper()] for name in ("before", "after"))
    groups = re.split("[,Gg]", parts["whole"])
    is_full = [group.startswith("0") and not loose for group in groups]
    shapes = [rf"\d{{{len(group) if full else 0},{len(group)}}}" for group, full in zip(groups, is_full, strict=True)]
    # Leading groups may be left out, up to the first that must be full.
    whole = "|".join(",".join(shapes[i:]) for i in range(len(groups)) if not any(is_full[:i]))
    fraction = "" if parts["fraction"] is None else rf"(\.\d{{0,{len(parts['fraction'])}}})?"
    currency = r"\$" if parts["currency"] else ""
    if loose:
        if not before and not after:
            before = _SIGNS["S"]
        return rf"\s*{before}{currency}({whole}){fraction}{after}\s*"
    return rf"{before}{currency}\s*({whole}){fraction}{after}"
