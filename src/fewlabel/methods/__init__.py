"""The ways to learn from a few labels."""
