"""The built-in models: network, loss, post-processing and checkpoint layouts."""
