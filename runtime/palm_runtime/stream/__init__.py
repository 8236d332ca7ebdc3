"""Follows a hand from frame to frame, and captures its best frame."""
