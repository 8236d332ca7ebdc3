"""Finds a hand in a frame and fits its shape: search, screen, cascade and verifier."""
