"""One module for each group of commands. Importing it registers them."""
