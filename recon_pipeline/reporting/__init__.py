"""Reading the ledger for people: status, the history of a run, tables and reports. It records nothing."""
