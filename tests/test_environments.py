"""The same results from other processes, threads, memory layouts and a cluster."""

import importlib
import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import joblib
import numpy as np
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster, get_task_stream
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestRegressor

from sklshap import NoiseProbedEstimator, seed_stability

X, y = make_regression(120, 5, n_informative=2, noise=5, random_state=0)
ESTIMATOR = NoiseProbedEstimator(RandomForestRegressor(4, max_depth=4), cv=3, random_state=0)


@pytest.fixture(scope="module")
def fitted():
    return clone(ESTIMATOR).fit(X, y)


def memory_mapped(folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize(
    "arrange",
    [
        memory_mapped,
        lambda _: np.broadcast_to(X, X.shape),
        lambda _: X.repeat(2, axis=1)[::-1][::-1, ::2],
        lambda _: np.asfortranarray(X),
        lambda _: X.astype(">f8"),
        lambda _: X.tolist(),
        lambda _: pa.table(list(X.T), names=list("abcde")),
    ],
    ids=["mapped", "read-only", "strided", "fortran", "big-endian", "lists", "arrow"],
)
def test_the_layout_in_memory_changes_nothing(arrange, fitted, tmp_path):
    table = arrange(tmp_path)
    found = clone(ESTIMATOR).fit(table, y)
    np.testing.assert_array_equal(found.feature_importances_, fitted.feature_importances_)
    np.testing.assert_array_equal(found.explain(table).values, fitted.explain(X).values)


def test_threads_share_one_fitted_estimator(fitted):
    def use(_):
        return fitted.explain(X).values, fitted.predict(X), fitted.verdicts_

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(use, range(8))), [use(None)] * 8)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_process_gives_the_same_fit(method, fitted):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context(method)) as pool:
        assert_frame_equal(
            pool.submit(clone(ESTIMATOR).fit, X, y).result().summary(), fitted.summary()
        )


def test_folds_and_seeds_run_on_a_dask_cluster(fitted):
    serial = seed_stability(ESTIMATOR, X, y, n_seeds=2)
    cluster = LocalCluster(
        2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        with get_task_stream() as folds:
            found = clone(ESTIMATOR).set_params(n_jobs=-1).fit(X, y)
        with get_task_stream() as seeds:
            stability = seed_stability(ESTIMATOR, X, y, n_seeds=2, n_jobs=-1)
    assert folds.data
    assert seeds.data
    assert_frame_equal(found.summary(), fitted.summary(), check_exact=True)
    assert_frame_equal(stability, serial, check_exact=True)


def test_kernels_run_where_no_cache_can_be_written():
    code = """
import numpy, numba.core.caching as caching
def refuse(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
from sklshap._explain import herding
assert type(herding._pick._cache).__name__ == "NullCache"
print(*herding.herd(numpy.arange(9.0)[:, None], [False], 9, 1))
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.split() == ["4"]


def test_a_missing_package_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "sklshap.plots", raising=False)
    with pytest.raises(ModuleNotFoundError, match=r"sklshap\[plots\]"):
        importlib.import_module("sklshap.plots")
