import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def no_windows(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("A plot called show."))
    yield
    plt.close("all")
