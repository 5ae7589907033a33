"""Backends, likes and known issues: what is checked, and what it offers."""
