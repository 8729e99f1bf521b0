import os

import pytest

# Sums depend on the number of threads, so the oracle and the workers must have the same. It also
# keeps tests that run side by side from fighting over the cores.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """An empty cache folder for each test, so that none touches the user's own."""
    folder = tmp_path_factory.mktemp("cache") / "store"
    monkeypatch.setenv("GRIDRUN_CACHE", str(folder))
    return folder
