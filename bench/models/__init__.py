"""The adapter interface, plug-in look-up and weights files."""
