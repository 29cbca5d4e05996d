"""Generates the history of names from the wheels: python -m tools.refresh.history"""
