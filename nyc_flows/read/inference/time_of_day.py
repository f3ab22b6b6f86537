"""Takes the time of day off a column of timestamps. The days that remain are few, however they are spelled."""

import pyarrow as pa
import pyarrow.compute as pc

_TIMESTAMP = (
    r"^(?P<day>[0-9A-Za-z./-]{6,30}|\d{4} [A-Za-z]{3} \d\d?) "
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?"
    r"(?: (?P<half>[AP])M)?$"
)


def split_clocks(texts: pa.Array) -> tuple[pa.Array, pa.Array] | None:
    """The days as text and the times as durations, if every text has both."""
    parts = pc.extract_regex(texts, _TIMESTAMP)
    if parts.null_count > texts.null_count:
        return None
    days, *clock, halves = parts.flatten()
    hours, minutes, seconds = (pc.ascii_lpad(digits, 2, "0").cast(pa.int64()) for digits in clock)
    has_half = pc.not_equal(halves, "")
    if pc.any(pc.and_(has_half, pc.greater(hours, 12))).as_py():
        return None
    hours = pc.if_else(pc.and_(has_half, pc.equal(hours, 12)), 0, hours)
    hours = pc.if_else(pc.equal(halves, "P"), pc.add(hours, 12), hours)
    total = pc.add(pc.multiply(pc.add(pc.multiply(hours, 60), minutes), 60), seconds)
    return days, total.cast(pa.duration("s"))
