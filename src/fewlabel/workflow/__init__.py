"""One run, from a folder to its outputs."""
