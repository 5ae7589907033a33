"""What the built-in adapters share."""
