"""Settling each run against the truth that has arrived."""
