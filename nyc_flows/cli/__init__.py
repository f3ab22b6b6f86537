"""The nyc-flows command."""
