"""Takes a SELECT with GROUP BY or aggregates apart, and builds queries from the user's own expressions.

This works on syntax, where it is not always clear what a name means. So what it builds is only a proposal: the caller
must have DuckDB confirm that the parts bind as the whole does.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nyc_flows.model.schema import quote
from nyc_flows.sql.aggregate_calls import aggregate_calls, column_node, macro_spelled_out
from nyc_flows.sql.binder import Binder
from nyc_flows.sql.catalog import function_name
from nyc_flows.sql.subqueries import Subquery, subqueries
from nyc_flows.sql.syntax import Node, bare_name, column_names, exact_form, nodes_in, rewritten

_AFTER_GROUPING = ("select_list", "having", "qualify", "modifiers")
_NO_GROUPING: Node = {"group_expressions": [], "group_sets": [], "aggregate_handling": "STANDARD_HANDLING"}


@dataclass(frozen=True)
class GroupedSelect:
    """A SELECT that aggregates, somewhere within a query."""

    subquery: Subquery
    calls: tuple[Node, ...]
    """Its aggregate calls, including GROUPING() and calls of macros that aggregate."""

    @property
    def node(self) -> Node:
        """Its syntax tree."""
        return self.subquery.node


def grouped_selects(tree: Node, binder: Binder) -> Iterator[GroupedSelect]:
    """Every SELECT in a syntax tree that has GROUP BY or calls an aggregate."""
    for subquery in subqueries(tree):
        if (node := subquery.node)["type"] == "SELECT_NODE":
            calls = tuple(aggregate_calls([node[clause] for clause in _AFTER_GROUPING], binder))
            if calls or node["group_sets"] or node["aggregate_handling"] == "FORCE_AGGREGATES":
                yield GroupedSelect(subquery, calls)


class AggregationParts:
    """The group keys and aggregate calls of one SELECT, with the means to put them together in other ways."""

    def __init__(self, select: GroupedSelect, binder: Binder) -> None:
        self._select = select
        self._binder = binder
        self._star: Node = binder.parse("SELECT *")
        self._source_columns = {name.lower() for name in self._names_of(self._star["select_list"])}
        self._items = [item for listed in select.node["select_list"] for item in self._expanded(listed)]
        # A column of FROM hides a select item's alias of the same name.
        self._aliases: dict[str | None, Node] = {}
        for item in self._items:
            if item["alias"] and item["alias"].lower() not in self._source_columns:
                self._aliases[item["alias"].lower()] = self._standalone(item)
        self._listed_keys = self._group_keys()
        self.keys = _distinct(self._listed_keys)
        self.calls = _distinct([self._standalone(call) for call in select.calls])

    def as_grouped(self) -> Node:
        """A query that gives the keys and then the calls, for each group of the SELECT's own grouping sets."""
        forms = [exact_form(key) for key in self.keys]
        positions = [forms.index(exact_form(key)) + 1 for key in self._listed_keys]
        sets = self._select.node["group_sets"] or [range(len(positions))]
        listed = ", ".join(f"({', '.join(str(positions[index]) for index in one)})" for one in sets)
        columns = {f"p{index}": column for index, column in enumerate([*self.keys, *self.calls])}
        return self._over_own_rows(columns, f"GROUP BY GROUPING SETS ({listed})")

    def grouped_by(self, keys: Mapping[str, Node], aggregates: Mapping[str, Node]) -> Node:
        """A query with a plain GROUP BY over the SELECT's own rows, which gives these columns under these names."""
        positions = ", ".join(str(index + 1) for index in range(len(keys)))
        return self._over_own_rows({**keys, **aggregates}, f"GROUP BY {positions}" if keys else "")

    def _over_own_rows(self, columns: Mapping[str, Node], group_by: str) -> Node:
        select = {
            **self._binder.parse(f"SELECT 1 {group_by}"),
            "select_list": [{**column, "alias": name} for name, column in columns.items()],
            "from_table": self._select.node["from_table"],
            "where_clause": self._inline_aliases(self._select.node["where_clause"]),
        }
        return self._with_ctes(select)

    def reading_groups_from(self, groups_sql: str, query: Node) -> Node:
        """`query`, with the SELECT changed to take its groups from a subquery instead of aggregating.

        `groups_sql` must give the keys and then the calls. Any other SELECT of the same text is changed with it.
        """
        names = [quote(name) for name in self._group_column_names()]
        qualified = ", ".join(f"__groups.{name}" for name in names)
        source = self._binder.parse(f"SELECT {qualified} FROM ({groups_sql}) AS __groups({', '.join(names)})")
        columns = _GroupColumns([*self.keys, *self.calls], source["select_list"])
        original = self._select.node

        def replacement(node: Node) -> Node | None:
            # A constant is left alone even if it is a key, since `ORDER BY 1` does not mean the key `1`.
            if "class" not in node or node["class"] == "CONSTANT":
                return None
            if node.get("syntax_type") == "LAMBDA_KEYWORD" and _hides_any(node, source["select_list"]):
                return node
            if body := macro_spelled_out(node, self._binder):
                return replace(body)
            column = columns.find(self._standalone(node))
            return column and {**column, "alias": node["alias"]}

        def replace(tree: Any) -> Any:
            return rewritten(tree, replacement, into_subqueries=False)

        def in_modifier(node: Node) -> Node | None:
            # In ORDER BY and DISTINCT ON it is the other way round: an alias hides a column.
            if "class" not in node:
                return None
            return node if bare_name(node) in {item["alias"].lower() for item in self._items} else replace(node)

        items = [columns.find(self._standalone(item)) or replace(item) for item in self._items]
        changed = {
            **original,
            **_NO_GROUPING,
            "select_list": [{**item, "alias": name} for item, name in zip(items, self._item_names(), strict=True)],
            "from_table": source["from_table"],
            "where_clause": replace(original["having"]),
            "having": None,
            "qualify": replace(original["qualify"]),
            "modifiers": rewritten(original["modifiers"], in_modifier),
        }
        form = exact_form(original)

        def is_original(node: Node) -> bool:
            # The first test spares most other SELECTs the costly second.
            return node.get("group_sets") == original["group_sets"] and exact_form(node) == form

        return rewritten(query, lambda node: changed if is_original(node) else None)

    def _group_column_names(self) -> list[str]:
        """A key that is a column keeps its name, which can become data, as it does in `struct_pack(zone)`."""
        names = [f"__group_column_{index}" for index in range(len(self.keys) + len(self.calls))]
        for index, key in enumerate(self.keys):
            name = (column_names(key) or [""])[-1]
            taken = {other.lower() for other in names} | self._aliases.keys()
            if name.lower() in self._source_columns and name.lower() not in taken:
                names[index] = name
        return names

    def _group_keys(self) -> list[Node]:
        node = self._select.node
        if node["aggregate_handling"] == "FORCE_AGGREGATES":
            items = [self._standalone(item) for item in self._items]
            return [item for item in items if _is_key_under_group_by_all(item, self._binder)]
        keys = []
        for key in node["group_expressions"]:
            if key["class"] == "CONSTANT" and key["literal"]["kind"] == "INTEGER":
                key = self._items[min(int(key["literal"]["text"]), len(self._items)) - 1]
            keys.append(self._standalone(key))
        return keys

    def _standalone(self, expression: Node) -> Node:
        """`expression` in a form that has its meaning without the select list around it."""
        return {**self._inline_aliases(expression), "alias": ""}

    def _inline_aliases(self, tree: Any) -> Any:
        def replacement(node: Node) -> Node | None:
            aliased = self._aliases.get(bare_name(node))
            return aliased and {**aliased, "alias": node["alias"]}

        return rewritten(tree, replacement, into_subqueries=False) if self._aliases else tree

    def _expanded(self, item: Node) -> list[Node]:
        if item["class"] != "STAR":
            return [item]
        table = [item["relation_name"]] if item["relation_name"] else []
        replaced = {entry["key"].lower(): entry["value"] for entry in item["replace_list"]}
        return [
            {**replaced[name.lower()], "alias": name} if name.lower() in replaced else column_node([*table, name])
            for name in self._names_of([item])
        ]

    def _names_of(self, items: list[Node]) -> list[str]:
        return self._column_names({**self._star, "select_list": items, "from_table": self._select.node["from_table"]})

    def _item_names(self) -> list[str]:
        """The name of each select item, which must stay as it is when the item's expression changes."""
        if all(item["alias"] for item in self._items):
            return [item["alias"] for item in self._items]
        names = self._column_names({**self._select.node, "cte_map": {"map": []}})
        if len(names) != len(self._items):
            return [item["alias"] for item in self._items]
        return [item["alias"] or name for item, name in zip(self._items, names, strict=True)]

    def _column_names(self, select: Node) -> list[str]:
        return [column.name for column in self._binder.columns(self._binder.write(self._with_ctes(select)))]

    def _with_ctes(self, select: Node) -> Node:
        """`select` as a query of its own, with those of the CTEs in scope that it needs."""
        return self._select.subquery.standalone(select, self._binder)


class _GroupColumns:
    """Finds the column that stands for a key or an aggregate call, however the query spells that expression."""

    def __init__(self, expressions: Sequence[Node], columns: Sequence[Node]) -> None:
        self._by_text = {exact_form(one): column for one, column in zip(expressions, columns, strict=True)}
        self._outermost = {"COLUMN_REF", *map(_outermost, expressions)}
        self._by_shape: dict[str, list[tuple[Node, Node]]] = {}
        for expression, column in zip(expressions, columns, strict=True):
            self._by_shape.setdefault(_shape(expression), []).append((expression, column))

    def find(self, expression: Node) -> Node | None:
        if _outermost(expression) not in self._outermost:
            return None
        if column := self._by_text.get(exact_form(expression)):
            return column
        for candidate, column in self._by_shape.get(_shape(expression), ()):
            if all(map(_may_be_one_column, nodes_in(candidate), nodes_in(expression))):
                return column
        # A field of a struct that is a key.
        names = column_names(expression)
        if len(names) > 1 and (column := self.find({**expression, "column_names": names[:-1]})):
            return {**column, "column_names": [*column["column_names"], names[-1]]}
        return None


def _hides_any(lambda_: Node, columns: Sequence[Node]) -> bool:
    """Whether a parameter of the lambda has the name of one of `columns`."""
    parameters = set(map(bare_name, nodes_in(lambda_["lhs"])))
    return any(column_names(column)[-1].lower() in parameters for column in columns)


def _outermost(expression: Node) -> str:
    """The function or operator that gives the expression's value. It rules out most matches at little cost."""
    return function_name(expression) or expression["type"]


def _shape(expression: Node) -> str:
    return exact_form(rewritten(expression, lambda node: {"class": "COLUMN_REF"} if column_names(node) else None))


def _may_be_one_column(one: Node, other: Node) -> bool:
    pairs = zip(reversed(column_names(one)), reversed(column_names(other)), strict=False)
    return all(name.lower() == other_name.lower() for name, other_name in pairs)


def _is_key_under_group_by_all(item: Node, binder: Binder) -> bool:
    nodes = list(nodes_in(item, into_subqueries=False))
    if any(aggregate_calls(item, binder)) or any(node.get("class") == "WINDOW" for node in nodes):
        return False
    # A call such as `name.upper()` has its column in the function's path.
    return any(column_names(node) or (function_name(node) and node["schema"] not in ("", "main")) for node in nodes)


def _distinct(expressions: Sequence[Node]) -> list[Node]:
    return list({exact_form(expression): expression for expression in expressions}.values())
