"""The least that `dagster asset materialize` can be asked to do. In one process, as our runs are."""

import dagster as dg


@dg.asset
def one() -> int:
    """An asset that does no work."""
    return 1


defs = dg.Definitions(assets=[one], executor=dg.in_process_executor)
