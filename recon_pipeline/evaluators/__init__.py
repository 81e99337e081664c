"""Built-in evaluators.

Each file is stored whole when a contract is pinned and must still run years later, so it imports neither a
sibling nor this package. That is why a few small helpers appear in more than one of them.
"""
