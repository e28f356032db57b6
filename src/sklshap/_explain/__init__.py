"""Interventional SHAP values of a fitted model, by the fastest route that is right for it."""
