"""The further ways to run JAX."""
