"""Makes and chooses the cases that a backend gets."""
