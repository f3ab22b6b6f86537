import duckdb
import pytest

from nyc_flows.engines.fingerprint import row_hash
from nyc_flows.model.schema import Column


@pytest.mark.parametrize(("type_", "value"), [("VARCHAR", "{}"), ("BLOB", "encode({})"), ("VARCHAR[]", "[{}]")])
def test_similar_texts_hash_differently(type_, value):
    text = value.format("repeat('x', pad) || chr(a::INT) || 'invoice' || chr(b::INT) || ' was paid'")
    rows = f"SELECT {text} AS s FROM range(8) p(pad), range(65, 91) x(a), range(65, 91) y(b)"
    counts = duckdb.sql(f"SELECT count(*), count(DISTINCT {row_hash((Column('s', type_),))}) FROM ({rows})")
    assert counts.fetchall() == [(5408, 5408)]
