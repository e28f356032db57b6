import pytest
from catboost import CatBoostRegressor
from joblib import Parallel, delayed
from lightgbm import LGBMRegressor
from sklearn.datasets import make_regression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklshap import NoiseProbedEstimator
from sklshap._models import threads


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "cpu_count", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS")


def test_parallel_folds_share_the_cores_unless_the_user_chose():
    pipeline = make_pipeline(StandardScaler(), LGBMRegressor())
    assert threads.share_cores(pipeline, 4)[-1].n_jobs == 2
    assert threads.share_cores(CatBoostRegressor(), 4).get_params()["thread_count"] == 2
    assert threads.share_cores(LGBMRegressor(n_jobs=3), 4).n_jobs == 3
    assert threads.share_cores(pipeline, 1)[-1].n_jobs is None
    assert pipeline[-1].n_jobs is None


def test_a_worker_keeps_to_the_share_that_joblib_gave_it(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    model = LGBMRegressor(n_estimators=2, verbose=-1)
    assert (
        NoiseProbedEstimator(model).fit(*make_regression(60, 3, random_state=0)).estimator_.n_jobs
        == 1
    )
    assert threads.usable_jobs(4) == 4
    nested = Parallel(2, backend="threading")(delayed(threads.usable_jobs)(4) for _ in range(2))
    assert nested == [1, 1]
