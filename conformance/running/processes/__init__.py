"""Executors: their environments, and how they start, answer and end."""
