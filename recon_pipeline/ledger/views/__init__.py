"""What several steps read: the views in the .sql files here, and some of them as records."""
