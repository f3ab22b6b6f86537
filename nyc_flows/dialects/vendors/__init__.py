"""What each vendor's SQL means: tables of its types, casts and functions."""
