"""Folds and train/test splits that keep each group on one side."""
