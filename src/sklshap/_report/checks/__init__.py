"""The questions to ask before reporting importances. Each module answers one with a `Check`."""
