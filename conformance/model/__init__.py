"""What a convolution is. Workers import it: the standard library and NumPy only, on Python 3.8+."""
