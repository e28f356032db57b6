"""Exact interventional SHAP for tree ensembles: readers, one flat format, compiled kernels."""
