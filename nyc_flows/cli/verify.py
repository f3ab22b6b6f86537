"""`nyc-flows verify`."""

import sys
from typing import TYPE_CHECKING

import click

from nyc_flows.cli import options
from nyc_flows.cli.output import inert, print_error, print_json, print_table

if TYPE_CHECKING:
    from nyc_flows.inspection.verify import Verification


@click.command()
@options.selection
@options.as_json
def verify(select: tuple[str, ...], as_json: bool) -> None:
    """Run each transform whole and compare it with its table. Changes nothing."""
    from nyc_flows.inspection import verify as verification

    project = options.current_project()
    transforms = [project.transforms[ref] for ref in project.select(select) if ref in project.transforms]
    results = [verification.verify(project, transform) for transform in transforms]
    if as_json:
        print_json({"tables": {str(found.ref): _as_json(found) for found in results}})
    else:
        _print_results(results)
    sys.exit(1 if any(found.result in ("different", "error") for found in results) else 0)


def _as_json(found: "Verification") -> dict[str, object]:
    return {
        "result": found.result,
        "rows": found.rows,
        "missing": found.missing.rows,
        "extra": found.extra.rows,
        "note": found.note,
    }


def _print_results(results: list["Verification"]) -> None:
    print_table(
        ("table", "result", "rows", "missing", "extra", "note"),
        (
            (found.ref, found.result, found.rows, found.missing.rows or None, found.extra.rows or None, _note(found))
            for found in results
        ),
    )
    for found in results:
        for label, surplus in (("lacks", found.missing), ("should not have", found.extra)):
            for row in surplus.sample:
                click.echo(f"{found.ref} {label} {inert(row)}")
        if found.result == "error":
            print_error(found.ref, found.note)


def _note(found: "Verification") -> str:
    """An error's message is too long for the table, and follows it."""
    return "" if found.result == "error" else found.note
