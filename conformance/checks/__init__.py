"""The checks, one to a file. `registry.py` finds them, and `base.py` says what one is."""
