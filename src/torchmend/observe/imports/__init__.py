"""Follows on paper what an import would execute. docs/import-analysis.md describes the method."""
