"""Watches a subject's own code during one call: which branches run, and what it compares."""
