"""Checks the convolutions of a whole model: each layer's own code, and the bare calls."""
