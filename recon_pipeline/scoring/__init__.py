"""A trace and a snapshot in, scores out."""
