"""Gating a change in CI: a target run over a pinned dataset, held against a baseline case by case."""
