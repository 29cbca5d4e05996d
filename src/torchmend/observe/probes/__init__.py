"""Runs the stack for real, step by step, in child processes."""
