"""From a model and a table to held-out SHAP values, beside those of the probes."""
