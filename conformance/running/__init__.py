"""The host side of a backend: its environment, its worker, and the cases run on it."""
