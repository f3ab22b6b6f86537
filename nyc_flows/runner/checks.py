"""Runs a table's checks on its candidate content, before anything is committed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from nyc_flows.engines.batches import batches
from nyc_flows.engines.duck import Duck
from nyc_flows.model.digest import digest
from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.model.manifest import REJECTS, CheckResult, Content
from nyc_flows.model.schema import Column, Schema, find_column, literal, quote
from nyc_flows.runner.job import Job
from nyc_flows.spec.common import Check
from nyc_flows.spec.components import Read, Table
from nyc_flows.sql.query import define_input, view_name
from nyc_flows.store.scan import Scan, local_paths
from nyc_flows.store.store import Store

_SAMPLE_ROWS = 5
_SAMPLE_WIDTH = 200
_REJECTED = ("rejected_rows", "no source row is rejected")
_INPUT = "candidate"
_ALL_ROWS = f"FROM {quote(view_name(_INPUT))}"


class CheckError(FlowsError):
    def __init__(self, message: str, results: tuple[CheckResult, ...]) -> None:
        super().__init__(message)
        self.results = results


@dataclass(frozen=True)
class FailingRows:
    query: str
    rowwise: bool
    """Each row passes or fails alone, so a file that was checked need not be checked again."""


def check_names(table: Table) -> list[tuple[str, str]]:
    """Each check's name and description, in the order of its results."""
    named: dict[str, str] = {}
    for check in table.spec.checks:
        name = "_".join(re.findall(r"[A-Za-z0-9]+", str(check)))[:60]
        while name in named:
            name += f"_{len(named) + 1}"
        named[name] = str(check)
    lenient = isinstance(table, Read) and table.spec.mode != "failfast"
    return [*named.items(), *([_REJECTED] if lenient else [])]


def run_checks(job: Job, content: Content, earlier: Sequence[CheckResult]) -> tuple[CheckResult, ...]:
    """Raises CheckError if one of severity error fails."""
    names = check_names(job.table)
    counted = {result.recipe: result.by_file for result in earlier}
    results = tuple(
        _run(job, content, check, names[index], failing_rows(job.table, index, content.columns), counted)
        for index, check in enumerate(job.table.spec.checks)
    )
    if _REJECTED in names:
        results += (_rejected(job, content),)
    if failed := [result for result in results if not result.passed and result.severity == "error"]:
        raise CheckError(" ".join([*map(_describe, failed), "The table keeps its last good version."]), results)
    return results


def failing_rows(table: Table, index: int, columns: Schema) -> FailingRows:
    check, where = table.spec.checks[index], table.locate("checks", index)
    if check.expect:
        return _unexpected(table, check.expect, columns, where)
    found = [find_column(columns, name, where) for name in getattr(check, check.rule)]
    names = [quote(column.name) for column in found]
    if check.unique:
        keys = ", ".join(names)
        repeated = f"SELECT {keys} {_ALL_ROWS} GROUP BY ALL HAVING count(*) > 1"
        return FailingRows(f"{_ALL_ROWS} SEMI JOIN ({repeated}) USING ({keys})", rowwise=False)
    if check.not_null:
        conditions = [f"{name} IS NULL" for name in names]
    else:
        lists = ([_value(v, c) for v in values] for c, values in zip(found, check.accepted.values(), strict=True))
        conditions = [
            f"{name} NOT IN ({', '.join(values)})" if values else f"{name} IS NOT NULL"
            for name, values in zip(names, lists, strict=True)
        ]
    return FailingRows(f"{_ALL_ROWS} WHERE {' OR '.join(conditions)}", rowwise=True)


def _value(value: str | bool | int, column: Column) -> str:
    """A number stays a number beside a column of numbers, which would round it if it were text."""
    text = value if isinstance(value, str) else str(value).lower()
    is_number = re.search("INT|DECIMAL", column.type) and re.fullmatch(r"-?[0-9]+\.[0-9]+", text)
    return text if is_number else literal(text)


def _unexpected(table: Table, condition: str, columns: Schema, where: Location) -> FailingRows:
    from nyc_flows.dialects.translate import translate
    from nyc_flows.planner.strategy import choose_slicing
    from nyc_flows.sql.analysis import analyse

    inputs = {_INPUT: columns}
    query = translate(f"SELECT * FROM {{{{{_INPUT}}}}} WHERE NOT ({condition}\n)", table.dialect, inputs, where)
    analysis = analyse(query, inputs)
    rowwise = choose_slicing(analysis, inputs, lambda _: None).strategy == "map" and not analysis.uses_today
    return FailingRows(query.sql, rowwise)


def _run(
    job: Job,
    content: Content,
    check: Check,
    name: tuple[str, str],
    failing: FailingRows,
    counted: dict[str, dict[str, int]],
) -> CheckResult:
    recipe = digest(failing.query, content.columns)
    by_file: dict[str, int] = {}
    if failing.rowwise:
        known = counted.get(recipe, {})
        new = [Scan((file,), content.columns) for file in content.files if file.key not in known]
        known = known | dict(zip((r.files[0].key for r in new), _counts(job, failing.query, new), strict=True))
        by_file = {file.key: known[file.key] for file in content.files}
        count = sum(by_file.values())
        suspects = Scan(tuple(file for file in content.files if by_file[file.key])[-1:], content.columns)
    else:
        suspects = Scan(content.files, content.columns)
        (count,) = _counts(job, failing.query, [suspects])
    tolerate = check.tolerate
    allowed = tolerate if isinstance(tolerate, int) else float(tolerate.rstrip("% ")) * content.rows / 100
    return CheckResult(
        name=name[0],
        description=name[1],
        severity=check.severity,
        passed=count <= allowed,
        failing_rows=count,
        sample=_sample(job, failing.query, suspects) if count else (),
        recipe=recipe,
        by_file=by_file,
    )


def _rejected(job: Job, content: Content) -> CheckResult:
    rejects = Scan(tuple(file for part in content.slices for file in part.rejects)[:_SAMPLE_ROWS], REJECTS)
    return CheckResult(
        name=_REJECTED[0],
        description=_REJECTED[1],
        severity="warn",
        passed=not content.rejected,
        failing_rows=content.rejected,
        sample=_sample(job, _ALL_ROWS, rejects) if content.rejected else (),
    )


def _counts(job: Job, query: str, readings: Sequence[Scan]) -> list[int]:
    groups = batches(readings, lambda reading: sum(file.rows for file in reading.files))
    tasks = [partial(_fetch, job.store, f"SELECT count(*) FROM (\n{query}\n)", group) for group in groups]
    return [n for rows in job.engine.run(tasks) for (n,) in rows]


def _sample(job: Job, query: str, reading: Scan) -> tuple[dict[str, str | None], ...]:
    text = f"SELECT left(CAST(COLUMNS(*) AS VARCHAR), {_SAMPLE_WIDTH}) FROM (\n{query}\n) LIMIT {_SAMPLE_ROWS}"
    (rows,) = job.engine.run([partial(_fetch, job.store, text, [reading])])
    return tuple(dict(zip((c.name for c in reading.columns), row, strict=True)) for row in rows)


def _fetch(store: Store, query: str, readings: Sequence[Scan], duck: Duck) -> list[tuple[Any, ...]]:
    rows = []
    with local_paths(store, readings) as paths, duck.connect(only=paths.values()) as connection:
        for reading in readings:
            connection.execute(define_input(_INPUT, reading.query(paths)))
            rows += connection.execute(query).fetchall()
    return rows


def _describe(result: CheckResult) -> str:
    example = ", ".join(f"{name}={value}" for name, value in list(result.sample[0].items())[:12])
    rows = f"{result.failing_rows:,} row{'' if result.failing_rows == 1 else 's'}"
    return f"The check '{result.description}' fails on {rows}, such as: {example}."
