"""Arguments, progress, messages and exit codes. The only package that prints."""
