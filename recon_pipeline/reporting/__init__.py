"""Reading the ledger for people: status, stories of single runs, tables and reports."""
