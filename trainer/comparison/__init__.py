"""Recipes and their variations side by side, on the same rows, folds and budget."""
