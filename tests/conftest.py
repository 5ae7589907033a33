import os

import pytest
from hypothesis import HealthCheck, settings

from conformance.triage.bench import Bench
from conformance.triage.repro import reproduce

# The case file there is a fixture, not a test.
collect_ignore = ["stored"]

# Further threads, above all those that spin, take the core of the test that runs beside them.
os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE", OPENBLAS_NUM_THREADS="1")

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
        # The tests start hundreds of processes, each of which would compile the package anew.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture
def repro(tmp_path, capsys, monkeypatch):
    """Runs `repro` on a.conv.yaml and gives its output. Asking other frameworks takes too long."""

    def run(backend, seconds=1):
        monkeypatch.setattr("conformance.triage.repro.DEFAULT_BACKENDS", ())
        monkeypatch.chdir(tmp_path)
        bench = Bench.create(None, None)
        assert reproduce(bench, tmp_path / "a.conv.yaml", [], backend, tmp_path / "repro", seconds)
        return capsys.readouterr().out

    return run
