"""Suites, recipes, class maps, gate tolerances and the demo weights."""
