"""Where the application is wrong: by any path, by field, and the weak spots that nobody asked about."""
