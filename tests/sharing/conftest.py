import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On tiny inputs, OpenMP's threads take far longer to meet than to work."""
    with threadpool_limits(1):
        yield
