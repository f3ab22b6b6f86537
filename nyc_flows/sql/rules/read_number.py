"""Numbers read by a format such as 'S$999,099.99'."""

import re

from nyc_flows.sql.dialects.value import Value, build, constant
from nyc_flows.sql.mistake import Mistake
from nyc_flows.sql.rules.cast_value import checked_decimal

_FORMAT = re.compile(
    r"(?P<before>S|MI)?(?P<currency>[$L])?(?P<whole>[09,G]*)(?:[.D](?P<fraction>[09]*))?(?P<after>S|MI)?", re.IGNORECASE
)
_SIGNS = {"": "", "S": "[+-]?", "MI": "-?"}


def read_number(safe: bool, text: Value, format_: Value, target: str | None = None, *, signed: bool = False) -> Value:
    """With no `target`, the format gives the type. `signed` lets a sign come first though the format has none."""
    parts = _FORMAT.fullmatch(format_.as_text("format"))
    if not parts or not re.search("[09]", parts[0]):
        raise Mistake(
            f"The number format '{format_.constant}' is not supported. It may hold S, MI, $, 0, 9, ',' and '.'."
        )
    places = len(parts["fraction"] or "")
    target = target or checked_decimal(len(re.findall("[09]", parts["whole"])) + places, places)
    digits = "CASE WHEN contains($0, '-') THEN '-' ELSE '' END || regexp_replace($0, '[^0-9.]', '', 'g')"
    read = f"TRY_CAST(CASE WHEN regexp_full_match($0, $1) THEN {digits} END AS {target})"
    if not safe:
        read = f"coalesce({read}, error('Cannot read ''' || $0 || ''' with the format ' || $2 || '.'))"
    return build(read, target, text, constant(_shape(parts, signed)), format_)


def _shape(parts: re.Match[str], signed: bool) -> str:
    before, after = (_SIGNS[(parts[name] or "").upper()] for name in ("before", "after"))
    first, *groups = re.split("[,Gg]", parts["whole"])
    # The number may start in any group, and from there on each group is full.
    starts = [
        rf"\d{{{int(bool(groups[i:]))},{len(group)}}}" + "".join(rf",\d{{{len(full)}}}" for full in groups[i:])
        for i, group in enumerate([first, *groups])
        if group or not groups[i:]
    ]
    whole = rf"\d{{{len(first)}}}" if first.startswith("0") and not groups else "|".join(starts)
    fraction = "" if parts["fraction"] is None else rf"(\.\d{{0,{len(parts['fraction'])}}})?"
    currency = r"\$" if parts["currency"] else ""
    return rf"\s*{before or _SIGNS['S'] * (signed and not after)}{currency}({whole}){fraction}{after}\s*"
