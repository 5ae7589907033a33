"""The further ways to run TensorFlow."""
