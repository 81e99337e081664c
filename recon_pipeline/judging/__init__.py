"""Pinning contracts, binding runs to them, and applying their checks."""
