"""A run's findings for people to read."""
