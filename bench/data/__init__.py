"""Samples, one reader per format, splits and generated scenes."""
