"""Bytes to records: traces, tables and gate receipts."""
