"""From a query and what changed, to a strategy and the slices to compute. It reads no data.

`analysis.analyse` is the entry point. `strategy` tries the ways to divide a query's inputs, `split` proves or refuses
each with the help of `keys`, `months` and `repeatable`, and `combine` takes an aggregation apart. `slicing` then turns
the strategy and the inputs' files into slices.
"""
