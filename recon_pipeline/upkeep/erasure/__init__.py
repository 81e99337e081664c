"""Removing the content of runs, on request or by age, with their states and the chain intact."""
