"""The tables that `recon export` and `read_table` give."""
