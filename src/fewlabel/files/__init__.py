"""Image, table and vectors files."""
