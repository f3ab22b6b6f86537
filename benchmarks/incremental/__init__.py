"""Cases that set default settings against `strategy: full`, on TPC queries and on common shapes of query."""
