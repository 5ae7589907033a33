import pytest
from hypothesis import HealthCheck, settings

# The case file there is a fixture, not a test.
collect_ignore = ["stored"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONV_CONFORMANCE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        yield
