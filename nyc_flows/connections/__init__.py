"""Access to the places that data comes from and goes to."""
