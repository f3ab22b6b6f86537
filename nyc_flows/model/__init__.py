"""The values that the layers pass to each other: manifests, plans, outcomes and errors."""
