"""Builds a CUDA extension from source, after a preflight."""
