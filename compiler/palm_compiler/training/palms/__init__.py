"""Fits the palm's judges on pictures of labelled hands, bare and spoilt, that it renders."""
