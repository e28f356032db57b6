"""From held-out SHAP values to verdicts, and how rows depend on each other. No model comes here."""
