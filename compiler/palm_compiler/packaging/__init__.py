"""Writes the folder that a device or an app needs."""
