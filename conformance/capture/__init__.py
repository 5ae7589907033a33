"""Records the convolutions that a program runs."""
