"""The explorer: pages that show users' content, served beside Dagster. Parse, call, show."""
