"""One module per command, each with a `register(app)`; heavy imports wait for the call."""
