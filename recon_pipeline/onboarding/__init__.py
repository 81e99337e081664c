"""The first quarter of an hour: drafting a project from samples, and trying it without writing anything."""
