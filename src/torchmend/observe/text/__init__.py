"""Reads pasted text: package lists, reports and logs."""
