"""Writes summary.md and index.html."""
