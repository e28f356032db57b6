"""Algorithms that need nothing from a model but its predictions."""
