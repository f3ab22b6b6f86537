"""Where slices and probes are computed."""
