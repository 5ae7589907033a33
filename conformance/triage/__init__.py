"""From a bug report to a diagnosis, a minimal script and the release at fault."""
