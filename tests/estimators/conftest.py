import pytest
from estimators.toy_data import SpyRidge


@pytest.fixture
def calls():
    """The fits of every `SpyRidge` during the test: the plain one first, then the folds."""
    SpyRidge.calls.clear()
    return SpyRidge.calls
