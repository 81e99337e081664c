"""Choosing runs for people to review, and taking in what they say."""
