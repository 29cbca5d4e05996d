"""From findings to a change: choosing, searching, trying, and the transaction."""
