"""Points a copy of the example's flow `trips` at the files that TLC publishes."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from nyc_flows.example.samples.weather import GHCN_HEADER, GHCN_KEY
from nyc_flows.model.errors import ProjectError

TLC_URL = "https://d37ci6vzurychx.cloudfront.net/trip-data/"

_FIRST_MONTH = {"yellow": "2009-01", "green": "2014-01"}
_MONTH = r"\d{4}-(?:0[1-9]|1[0-2])"


@dataclass(frozen=True)
class TlcMonths:
    """The range of months that `init --tlc` was given."""

    start: str
    end: str | None
    """None runs to the present."""


def parse_months(text: str) -> TlcMonths:
    """Reads 2023-01..2023-03, the open range 2023-01.. or the single month 2023-01."""
    match = re.fullmatch(rf"({_MONTH})(\.\.({_MONTH})?)?", text)
    if not match:
        raise ProjectError(f"Cannot read the months '{text}'. Write 2023-01..2023-03, 2023-01.. or 2023-01.")
    start, is_range, end = match.groups()
    months = TlcMonths(start, end if is_range else start)
    if months.end and months.end < months.start:
        raise ProjectError(f"The months '{text}' end before they begin.")
    if months.start < _FIRST_MONTH["yellow"]:
        raise ProjectError(f"TLC's trip records begin in {_FIRST_MONTH['yellow']}, so '{text}' starts too early.")
    return months


def point_at_tlc(project: Path, months: TlcMonths) -> None:
    """Edits the copy in `project` so that `trips` downloads these months, and removes the samples that it replaces."""
    _replace(project / "project.yaml", "samples/trip-data", TLC_URL)
    for colour in _FIRST_MONTH:
        source = "\n    ".join(_source(colour, months))
        _replace(project / "taxi/trips/flow.yaml", f"glob: {colour}_tripdata_*", source)
    shutil.rmtree(project / "samples/trip-data")
    # Real trips must not be joined to generated weather. It stays null until the user adds NOAA's file.
    (project / "samples" / GHCN_KEY).write_text(GHCN_HEADER)


def _source(colour: str, months: TlcMonths) -> list[str]:
    """The lines of flow.yaml that choose one colour's files."""
    start = max(months.start, _FIRST_MONTH[colour])
    lines = [f'template: "{colour}_tripdata_{{month}}.parquet"']
    if months.end is None:
        return [*lines, f"months: {{from: {start}}}"]
    lines.append(f"months: {{from: {start}, to: {months.end}}}")
    return lines if start <= months.end else [*lines, f"allow_empty: true   # {colour} cabs came later"]


def _replace(file: Path, old: str, new: str) -> None:
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))
