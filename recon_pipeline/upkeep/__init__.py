"""Verifying the ledger and erasing from it."""
