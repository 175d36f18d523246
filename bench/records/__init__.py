"""What is kept: predictions, results and the prediction store."""
