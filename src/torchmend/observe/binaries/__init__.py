"""Bounded readers for PE, ELF and CUDA fatbin files."""
