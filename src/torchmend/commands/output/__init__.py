"""Results as terminal text, JSON and Markdown."""
