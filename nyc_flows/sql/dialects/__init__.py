"""What each dialect means: its types, its casts and the list of its functions."""
