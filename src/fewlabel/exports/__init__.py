"""A run, handed on to the tools that come next."""
