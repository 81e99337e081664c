"""Outcomes in: the files of each source, and what is said of runs in LangSmith."""
