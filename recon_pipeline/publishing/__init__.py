"""What leaves the ledger: examples, and everything that is written to LangSmith."""
