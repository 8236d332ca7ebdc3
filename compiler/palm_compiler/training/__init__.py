"""Fits the parts of a recipe to labelled photos, one module a part."""
