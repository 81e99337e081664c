"""How right the application is, how good its judges are, and whether either has changed."""
