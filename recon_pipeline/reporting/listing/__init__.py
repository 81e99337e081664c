"""Lists of runs: one filter, and the pages and exports that follow from it."""
