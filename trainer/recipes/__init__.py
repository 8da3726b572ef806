"""Recipes: TOML files that name the steps of a pipeline and their settings."""
