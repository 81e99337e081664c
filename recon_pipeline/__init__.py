"""Settle the runs of an LLM application against the truth that arrives days later."""
