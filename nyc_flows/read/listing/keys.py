"""What an object's key says: its month, its format, and whether a connector's pattern takes it."""

import re
from datetime import UTC, datetime

from nyc_flows.spec.read import MonthRange, ReadSpec

_YEAR = r"((?:19|20)\d\d)"
_MONTH = re.compile(
    rf"(?<!\d){_YEAR}[-_/](0[1-9]|1[0-2])(?!\d)"
    rf"|year={_YEAR}/month=(0?[1-9]|1[0-2])(?!\d)"
    rf"|(?<![^\W_]){_YEAR}(0[1-9]|1[0-2])(?:(?:0[1-9]|[12]\d|3[01])(?:T\d+Z?)?)?(?![^\W_])"
)
_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2"}
_FORMATS = {"parquet": "parquet", "parq": "parquet", "pq": "parquet"} | dict.fromkeys(
    ["jsonl", "ndjson", "json"], "jsonl"
)
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def month_of(key: str) -> str | None:
    found = _MONTH.search(key)
    return "{}-{:0>2}".format(*filter(None, found.groups())) if found else None


def compression_of(key: str) -> str | None:
    return _COMPRESSIONS.get(key.rpartition(".")[2].lower())


def format_of(key: str, spec: ReadSpec) -> str:
    name = key.rpartition(".")[0] if compression_of(key) else key
    return spec.format or _FORMATS.get(name.rpartition(".")[2].lower(), "csv")


def this_month() -> str:
    return f"{datetime.now(UTC):%Y-%m}"


def month_number(month: str) -> int:
    return int(month[:4]) * 12 + int(month[5:]) - 1


def template_keys(template: str, months: MonthRange) -> dict[str, str]:
    """The key of each month in the range."""
    numbers = range(month_number(months.start), month_number(months.end or this_month()) + 1)
    names = (f"{number // 12:04}-{number % 12 + 1:02}" for number in numbers)
    return {month: template.replace("{month}", month) for month in names}


def key_pattern(spec: ReadSpec) -> tuple[str, re.Pattern[str]]:
    """A prefix to list, and what the whole of a wanted key matches."""
    if spec.template and spec.months:
        keys = template_keys(spec.template, spec.months).values()
        prefix, pattern = spec.template.partition("{month}")[0], "|".join(map(re.escape, keys))
    elif spec.glob is not None:
        prefix, pattern = re.split(r"[*?\[{]", spec.glob)[0], _glob_pattern(spec.glob)
    elif spec.regex is not None:
        prefix, pattern = _regex_prefix(spec.regex), spec.regex
    elif spec.prefix is not None:
        prefix, pattern = spec.prefix, ".*"
    else:
        prefix, pattern = spec.match or "", re.escape(spec.match or "")
    return prefix, re.compile(pattern, re.DOTALL)


def could_match_below(spec: ReadSpec, folder: str) -> bool:
    """Whether the connector's pattern could take a file in `folder`, which its prefix reaches. True if in doubt."""
    if spec.template and spec.months:
        return any(key.startswith(f"{folder}/") for key in template_keys(spec.template, spec.months).values())
    if spec.glob is not None:
        return _glob_reaches_below(spec.glob, folder)
    if spec.regex is not None:
        return _regex_reaches_below(spec.regex, folder)
    return spec.prefix is not None or (spec.match or "").startswith(f"{folder}/")


def is_hidden(key: str, prefix: str) -> bool:
    """Whether a part of the key that the pattern does not spell out starts with a dot or an underscore."""
    below = key[prefix.rfind("/") + 1 :].split("/")
    if prefix.rpartition("/")[2]:
        below = below[1:]
    return any(part.startswith(".") or (part.startswith("_") and "=" not in part) for part in below)


def _glob_pattern(glob: str) -> str:
    def translate(found: re.Match[str]) -> str:
        part = found[0]
        if len(part) > 2 and part[0] == "{":
            return f"(?:{'|'.join(map(_glob_pattern, part[1:-1].split(',')))})"
        if len(part) > 2 and part[0] == "[":
            members = re.escape(part[1:-1].removeprefix("!")).replace(r"\-", "-")
            return f"[^/{members}]" if part[1] == "!" else f"[{members}]"
        return _GLOB_PARTS.get(part) or re.escape(part)

    return re.sub(r"\*\*/?|\[[^\]]+\]|\{[^{}]+\}|.", translate, glob, flags=re.DOTALL)


def _glob_reaches_below(glob: str, folder: str) -> bool:
    has_slash_in_braces = re.search(r"\{[^{}]*/", glob)
    if has_slash_in_braces:
        return True
    glob_levels, folder_levels = glob.split("/"), folder.split("/")
    for glob_level, name in zip(glob_levels, folder_levels, strict=False):
        if "**" in glob_level:
            return True
        if not re.fullmatch(_glob_pattern(glob_level), name, re.DOTALL):
            return False
    return len(glob_levels) > len(folder_levels)


def _regex_reaches_below(regex: str, folder: str) -> bool:
    """False only where the regex plainly matches no slash after those of its literal prefix."""
    parts_without_slash = r"\\[.dw-]|\[\^/\w*\]|\[(?:\w-\w|\w)+-?\]"
    rest = re.sub(parts_without_slash, "", regex)
    prefix_slashes = _regex_prefix(regex).count("/")
    if re.search(r"[.\[\\]", rest) or rest.count("/") > prefix_slashes:
        return True
    return folder.count("/") < prefix_slashes


def _regex_prefix(regex: str) -> str:
    outer = re.sub(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]", "_", regex)
    while (flatter := re.sub(r"\([^()]*\)", "_", outer)) != outer:
        outer = flatter
    literal = re.match(r"\^?((?:(?:[^\\.^$*+?{\[(|]|\\\W)(?![*?{]))*)", regex)
    return re.sub(r"\\(.)", r"\1", literal[1]) if literal and "|" not in outer else ""
