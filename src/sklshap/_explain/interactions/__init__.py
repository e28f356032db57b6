"""SHAP interaction values: half of the Shapley interaction index of each pair of players."""
