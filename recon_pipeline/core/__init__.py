"""Records, errors, time, files and processes, which every other package may use."""
