"""Says in words how a transform is divided, for `plan` and the UI."""

from nyc_flows.planner.slicing import Key, Slicing


def explain_strategy(slicing: Slicing) -> tuple[str, ...]:
    """The driver or the key and what reopens every slice, or for `full` the reason and what to change."""
    if slicing.forced_by:
        return (f"full: {slicing.forced_by}{f'. {slicing.advice}' if slicing.advice else ''}",)
    notes = [f"{slicing.strategy}: {_division(slicing)}"]
    if slicing.combination and slicing.strategy != "combine":
        notes[0] += ", then the rest of the query over those results"
    if slicing.reach:
        notes.append(f"a change in {' or '.join(slicing.reach)} is followed by its join key")
    return tuple(notes)


def _division(slicing: Slicing) -> str:
    if slicing.strategy == "by_key":
        return f"by {' and '.join(map(_key, slicing.keys))}"
    if slicing.unit:
        times = (f"{name}.{column.name}" for name, column in slicing.divided.items() if column)
        return f"by the {slicing.unit} of {', '.join(times)}"
    return f"by the slices of {' and '.join(slicing.divided)}"


def _key(key: Key) -> str:
    columns = " = ".join(f"{name}.{column.name}" for name, column in key.columns.items())
    return f"the {key.unit} of {columns}" if key.unit else columns
