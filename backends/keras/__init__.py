"""The further ways to run Keras."""
