"""Classes from words: what a word model saw in some rows, as a prior for the default method."""
