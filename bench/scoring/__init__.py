"""From predictions and labels to results."""
