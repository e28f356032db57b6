"""SHAP feature importances that you can trust, inside scikit-learn."""
