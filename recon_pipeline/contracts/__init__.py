"""What "right" means for one kind of run: loading contracts, and freezing them as snapshots."""
