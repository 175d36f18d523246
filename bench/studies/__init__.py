"""The papers' analyses, from results and stored predictions."""
