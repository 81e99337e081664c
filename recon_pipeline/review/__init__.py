"""Choosing runs for people to review, and ingesting what they say."""
