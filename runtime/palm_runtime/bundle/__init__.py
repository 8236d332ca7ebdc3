"""Reads and checks the file that defines a model. docs/bundle-format.md specifies it."""
