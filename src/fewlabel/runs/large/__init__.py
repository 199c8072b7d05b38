"""Runs whose pool lies in shards: the usual run on a working set, and a map over the rest."""
