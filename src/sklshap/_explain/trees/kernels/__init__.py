"""Compiled loops over flat arrays. They know no model library and allocate nothing.

numba's cache watches only a function's own file, so after editing one of these files
delete ``__pycache__`` here.
"""
