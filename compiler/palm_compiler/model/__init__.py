"""A trained model as arrays: its parts, their reference formulas, and its checkpoint."""
