"""Turns goals into the smallest consistent change."""
