"""The assets, partitions and IO managers that stand for a project's components."""
