"""From a query and what changed, to a strategy and the slices to compute. No I/O."""
