import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True)
def rules_on_tiny_data(monkeypatch):
    monkeypatch.setattr("gridrun.sharing.rules.kernels._FEWEST_ROWS", 0)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On tiny inputs, OpenMP's threads take far longer to meet than to work."""
    with threadpool_limits(1):
        yield
