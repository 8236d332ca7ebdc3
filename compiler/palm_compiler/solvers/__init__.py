"""Fits SVMs and kernel machines to arrays. Nothing here knows about hands."""
