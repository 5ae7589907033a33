"""Makes cases for the branches of a subject's own code that no other case has run."""
