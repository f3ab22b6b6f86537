"""Walks a parsed query, resolves its names, and applies the rules to each clause and expression."""
