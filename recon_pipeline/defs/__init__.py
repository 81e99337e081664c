"""Thin Dagster wrappers around the steps of the loop."""
