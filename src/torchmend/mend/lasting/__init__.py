"""Makes a change outlast the next `uv sync`, or the next start of an application."""
