"""Directives that filter rows. Each names the rows that it drops."""

from collections.abc import Callable
from functools import partial

from nyc_flows.model.schema import literal
from nyc_flows.transforms.stages import Stages
from nyc_flows.transforms.wrangle.call import Directive, DirectiveCall
from nyc_flows.transforms.wrangle.values import as_text, text_and_regex


def _drop_if(value: bool, call: DirectiveCall) -> Stages:
    """Drops the rows where the condition has this value. A condition on a null is false, as in JEXL."""
    sql, dialect = call.expression(as_filter=True)
    return call.table.filter(f"NOT coalesce({sql}, false)" if value else sql, call.where, dialect)


def _drop_if_matched(value: bool, call: DirectiveCall) -> Stages:
    text, pattern = text_and_regex(call.column(), call.text())
    matches = f"regexp_full_match({text}, {literal(pattern)})"
    return call.table.filter(f"NOT coalesce({matches}, false)" if value else matches, call.where)


def _drop_if_empty(call: DirectiveCall) -> Stages:
    return call.table.filter(" OR ".join(f"{as_text(column)} <> ''" for column in call.columns()), call.where)


_FILTERS: dict[str, Callable[[DirectiveCall], Stages]] = {
    "condition-true": partial(_drop_if, True),
    "condition-false": partial(_drop_if, False),
    "regex-match": partial(_drop_if_matched, True),
    "regex-not-match": partial(_drop_if_matched, False),
    "empty-or-null-columns": _drop_if_empty,
}


def _filter_rows_on(call: DirectiveCall) -> Stages:
    return _FILTERS[call.choice(_FILTERS)](call)


def _filter_row(call: DirectiveCall) -> Stages:
    value = call.last(r"(?<=\}\s)true|(?<=\}\s)false") or "true"
    return _drop_if(value.lower() == "true", call)


def _filter_by_regex(call: DirectiveCall) -> Stages:
    return _drop_if_matched(call.choice(("if-matched", "if-not-matched")) == "if-matched", call)


DIRECTIVES = {
    "filter-rows-on": Directive(f"{'|'.join(_FILTERS)} ...", _filter_rows_on),
    "filter-row": Directive("exp:{condition} [true|false]", _filter_row),
    "filter-row-if-true": Directive("condition", _FILTERS["condition-true"]),
    "filter-row-if-false": Directive("condition", _FILTERS["condition-false"]),
    "filter-row-if-matched": Directive(":column 'regex'", _FILTERS["regex-match"]),
    "filter-row-if-not-matched": Directive(":column 'regex'", _FILTERS["regex-not-match"]),
    "filter-by-regex": Directive("if-matched|if-not-matched :column 'regex'", _filter_by_regex),
    "filter-empty-or-null": Directive(":column[,:column...]", _drop_if_empty),
}
