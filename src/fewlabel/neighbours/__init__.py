"""Nearest neighbours, graphs, propagation, layouts, and bursts of near-duplicates."""
