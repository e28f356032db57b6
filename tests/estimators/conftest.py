import pytest
from estimators.toy_data import SpyRidge


@pytest.fixture
def calls():
    """The fits of every `SpyRidge` during the test: the plain one, the folds, the probed one."""
    SpyRidge.calls.clear()
    return SpyRidge.calls
