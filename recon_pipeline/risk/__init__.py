"""Learning from late truth which runs to doubt, and which checks are worth having."""
