"""The vocabulary that every dialect shares: types, typed values, function signatures and the parsed query."""
