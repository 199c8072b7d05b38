"""Nearest neighbours, graphs, propagation, and bursts of near-duplicates."""
