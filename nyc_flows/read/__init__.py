"""Read connectors: listings and parsers."""
