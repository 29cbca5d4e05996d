"""Turns a live environment or pasted text into a snapshot."""
