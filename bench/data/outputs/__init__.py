"""Readers of the predictions that other tools write, one module for each format."""
