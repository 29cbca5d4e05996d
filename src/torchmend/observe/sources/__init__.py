"""Reads from the sources of one release, installed or not, which names it has."""
