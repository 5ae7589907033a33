import pytest


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    # Spelled as the entry point is, so that an installed checkout does not register it twice.
    # `pytest_plugins` would be an error when another project names one of these case files.
    pluginmanager.import_plugin("conformance.plugin")
