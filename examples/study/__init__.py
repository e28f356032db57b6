"""The experiments, tables and curves of reproduce_study.py."""
