"""Makes a table equal to ours by keys, and touches only the rows that differ."""

from collections.abc import Sequence

import sqlalchemy as sa

from nyc_flows.connections.databases.alchemy import table_clause
from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.model.schema import Schema, quote
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.session import Session, count_rows

_STAGED = TableName(None, "_nyc_flows_staged")


def check_keys(duck: Duck, rows: str, keys: Sequence[str], where: Location) -> None:
    names = ", ".join(map(quote, keys))
    null = " OR ".join(f"{quote(key)} IS NULL" for key in keys)
    texts = ", ".join(f"coalesce(CAST({quote(key)} AS VARCHAR), 'null')" for key in keys)
    with duck.connect() as connection:
        found = connection.execute(
            f"SELECT count(*), {null}, {texts} FROM ({rows}) GROUP BY {names} HAVING count(*) > 1 OR {null} LIMIT 1"
        ).fetchall()
    for count, is_null, *values in found:
        key = ", ".join(f"{name} = {value}" for name, value in zip(keys, values, strict=True))
        problem = f"A merge key cannot be null, and a row has {key}" if is_null else f"{count} rows have the key {key}"
        raise FlowsError(f"{problem}. Mend the rows, choose other keys, or use sync: overwrite.", where)


def merge(session: Session, table: TableName, columns: Schema, rows: str, keys: Sequence[str]) -> None:
    session.stage(_STAGED, columns, rows, keys)
    names = [column.name for column in columns]
    old, new = table_clause(table, *names), table_clause(_STAGED, *names)
    same_key = sa.and_(*(old.c[key] == new.c[key] for key in keys))

    session.run(sa.delete(old).where(~sa.exists().where(same_key).correlate(old)))
    if others := [name for name in names if name not in keys]:
        differs = sa.or_(*(old.c[name].is_distinct_from(new.c[name]) for name in others))
        session.run(sa.update(old).where(same_key, differs).values({name: new.c[name] for name in others}))
    added = sa.select(new).outerjoin(old, same_key).where(old.c[keys[0]].is_(None))
    session.run(sa.insert(old).from_select(names, added))

    if count_rows(session, table) != count_rows(session, _STAGED):
        # Someone put a key in the table twice.
        session.run(sa.delete(old))
        session.run(sa.insert(old).from_select(names, sa.select(new)))
