"""Fits the search: its templates, of either kind, and its screens."""
