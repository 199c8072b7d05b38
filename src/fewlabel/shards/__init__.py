"""Pools that lie in Parquet files, on a disk or on object storage, and work mapped over them."""
