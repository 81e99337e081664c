"""Risk as people are shown it: of a contract, of a run, and as a share that can skip review."""
