"""Names the cause of an error log."""
