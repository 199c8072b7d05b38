"""The fitted model and its file. It imports no scikit-learn, torch or fitting code."""
