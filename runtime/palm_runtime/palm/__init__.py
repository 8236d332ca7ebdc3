"""Cuts the ROI of a located hand, and judges whether a matcher can use it."""
