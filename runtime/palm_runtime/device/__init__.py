"""Checks and times a bundle on the device that will run it."""
