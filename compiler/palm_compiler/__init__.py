"""Trains palm models and compiles them to bundles."""

from collections.abc import Callable

Say = Callable[[str], None]  # takes a message for the person who is waiting
