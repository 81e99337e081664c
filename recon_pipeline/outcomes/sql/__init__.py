"""Outcome sources that are queries."""
