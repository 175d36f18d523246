"""Batching, tiling and the tuned execution path."""
