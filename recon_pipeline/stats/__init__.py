"""Pure statistics, with no ledger and no files."""
