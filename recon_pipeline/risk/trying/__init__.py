"""Scoring the checks in a contract's file on settled runs, beside those in force. Only model calls are recorded."""
