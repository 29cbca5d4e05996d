"""One small module a command: parse, call the API, render."""
