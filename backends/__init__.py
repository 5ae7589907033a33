"""The built-in adapters. They run in workers, on Python 3.8+ and NumPy 1.19+."""
