"""Comparing methods on labelled images, by the protocol of Gu (2020)."""
