"""The further ways to run PyTorch."""
