"""What all layers can name, at no cost to a start."""

__version__ = "0.1.0"
DEFAULT_TIMEOUT_S = 300  # of each step that is really run
