# Spelled as the entry point is, so that an installed checkout does not register it twice.
pytest_plugins = ["conformance.plugin"]
