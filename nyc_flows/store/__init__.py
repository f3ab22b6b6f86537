"""Delta tables with manifests: snapshot, stage, commit, history and clean."""
