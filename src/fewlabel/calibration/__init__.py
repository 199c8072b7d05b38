"""From any method's scores to probabilities, flags and estimates of accuracy."""
