"""The default method: the adapter, the classifier and suggestions."""
