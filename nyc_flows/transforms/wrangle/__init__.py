"""Recipes in the syntax of Data Fusion's Wrangler."""
