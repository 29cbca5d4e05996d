"""Gathers facts: from an environment's files, from pasted text, or by really running it."""
