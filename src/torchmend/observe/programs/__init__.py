"""Finds what the user really runs, and loads it on paper. docs/programs.md describes it."""
