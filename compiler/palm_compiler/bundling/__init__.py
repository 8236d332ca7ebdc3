"""Compiles a checkpoint to a bundle, and verifies and describes one."""
