"""Test food by its spectrum."""
