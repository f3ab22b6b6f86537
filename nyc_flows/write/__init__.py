"""Write connectors: formats and delivery."""
