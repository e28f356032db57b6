"""Interventional SHAP values of a fitted model, by the fastest algorithm that is right for it."""
