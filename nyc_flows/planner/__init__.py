"""From a query and what changed, to a strategy and the slices to compute. It reads no data.

`analysis.analyse` is the entry point. A strategy is found in four stages:

1. `divisions` tries the ways to divide the inputs, and `split` proves how far up the plan each of them holds.
2. `reach` proves which parts a change in each of the other inputs can affect.
3. `candidates` ranks what was proved by the inputs' sizes, and `strategy` takes the best.
4. `combine` or `cut` takes the query apart where it has a second step, `labels` lets one run compute many slices, and
   `clock_rules` says what the passing of time does to them.

For a run, `slicing` divides the inputs' files into parts, `changes` finds the stale ones, and `grouping` decides which
of those are computed together.
"""
