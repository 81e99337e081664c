"""Binding runs to snapshots, and applying their checks."""
