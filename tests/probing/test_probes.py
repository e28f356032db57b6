import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge

from sklshap._probing.columns import Probes, add_probes, noise_scale

N = 4000


def with_probes(X, sources, correlation=0.9, **options):
    probes = Probes(X.shape[1], sources, correlation, noise_scale(X, Ridge()), seed=0)
    return add_probes(X, probes, **options)


@pytest.mark.parametrize("correlation", [0.0, 0.5, 0.9, 0.99, 1.0])
@pytest.mark.parametrize("shape", ["normal", "skewed", "binary", "mostly zero"])
def test_a_copy_has_the_correlation_and_the_values_of_its_source(shape, correlation):
    z = np.random.default_rng(1).normal(size=N)
    source = {"normal": z, "skewed": np.exp(z), "binary": z > 1, "mostly zero": z * (z > 1.5)}[
        shape
    ]
    copy = with_probes(source[:, None].astype(float), (0,), correlation)[:, 1]
    assert np.corrcoef(source, copy)[0, 1] == pytest.approx(correlation, abs=0.03)
    assert_array_equal(np.sort(copy), np.sort(source))


@pytest.mark.parametrize("dtype", ["category", "string", "Int64", "float32"])
def test_a_copy_has_the_dtype_and_the_gaps_of_its_source(dtype):
    source = pd.Series(np.arange(N) % 10).mask(np.arange(N) % 7 == 0).astype(dtype)
    copy = with_probes(source.to_frame("a"), (0,), categorical=frozenset([0])).iloc[:, 1]
    assert copy.dtype == source.dtype
    assert_array_equal(copy.isna(), source.isna())
    assert (copy.dropna() == source.dropna()).mean() == pytest.approx(0.91, abs=0.02)


def test_noise_is_independent_and_on_the_scale_of_a_typical_column():
    X = np.random.default_rng(1).normal([0, -50, -1e9], [1, 100, 1e6], size=(N, 3))
    table = with_probes(X, (None, None))
    assert table[:, 3:].std(axis=0) == pytest.approx([100, 100], rel=0.05)
    assert np.abs(np.corrcoef(table.T)[3, [0, 1, 2, 4]]).max() < 0.05
