"""From held-out SHAP values to verdicts. Arrays go in and come out; no model or table does."""
