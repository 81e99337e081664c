"""Gating a change in CI, case by case against a baseline, and following up its cases when truth arrives."""
