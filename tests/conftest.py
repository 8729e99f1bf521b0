import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """An empty cache folder for each test, so that none touches the user's own."""
    folder = tmp_path_factory.mktemp("cache") / "store"
    monkeypatch.setenv("GRIDRUN_CACHE", str(folder))
    return folder
