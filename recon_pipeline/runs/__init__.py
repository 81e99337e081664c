"""Runs in: from export files and from LangSmith projects."""
