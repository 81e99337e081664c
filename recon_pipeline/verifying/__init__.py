"""Showing that the ledger is as it was written, and that its results can be had again."""
