"""What the adapters for C interfaces share."""
