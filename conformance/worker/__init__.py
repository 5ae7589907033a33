"""What runs in a backend's process: the standard library and NumPy only, on Python 3.8+."""
