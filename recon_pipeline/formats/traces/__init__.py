"""Run exports, and the shapes of the traces in them."""
