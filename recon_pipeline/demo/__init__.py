"""A worked project on synthetic traffic."""
