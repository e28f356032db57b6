"""What each release stored must open whole, and give the results that it gave then."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from stored.subject import LeastSquares, data, intervals, results

from sklshap import NoiseProbedEstimator


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0", "0.4.0"])
def test_stored_estimators_give_their_stored_results(release):
    stem = Path(__file__).parent / release
    fits = pickle.loads(Path(f"{stem}.pickle").read_bytes())
    for fit, expected in zip(fits, json.loads(Path(f"{stem}.json").read_text()), strict=True):
        found = results(fit)
        assert found["words"] == expected["words"]
        np.testing.assert_allclose(found["numbers"], expected["numbers"], rtol=1e-9, atol=1e-12)
        if "intervals" in expected:
            np.testing.assert_allclose(intervals(fit), expected["intervals"], rtol=1e-9)

    selector = fits[1].set_params(rule="minimal", fdr=0.05)
    assert selector.get_feature_names_out().tolist() == ["a", "b"]


def test_a_new_pickle_names_no_private_class():
    fits = pickle.loads((Path(__file__).parent / "0.1.0.pickle").read_bytes())
    fits.append(clone(fits[1]).fit(*data()))
    stored = pickle.dumps(fits)
    assert b"sklshap._" not in stored
    np.testing.assert_equal(list(map(results, pickle.loads(stored))), list(map(results, fits)))


def test_a_later_format_is_refused():
    estimator = NoiseProbedEstimator(LeastSquares())
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        estimator.__setstate__(estimator.__getstate__() | {"_format": 99})


def test_format_1_gains_the_new_results():
    fit = pickle.loads((Path(__file__).parent / "0.1.0.pickle").read_bytes())[1]
    assert fit.held_out_.values.shape == (60, 8, 1)  # With its probes, as it was stored.
    assert ((fit.qvalues_ <= fit.fdr) == (fit.verdicts_ != "no evidence")).all()
    assert fit.loss_increase_[0] > fit.loss_increase_[1] > 1 > fit.loss_increase_[3]
    assert fit.set_params(always_keep=["null"]).get_feature_names_out()[-1] == "null"


@pytest.mark.filterwarnings("ignore::sklshap.DependenceWarning")
@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_earlier_formats_work_with_all_that_is_new(release):
    X, y = data()
    for fit in pickle.loads((Path(__file__).parent / f"{release}.pickle").read_bytes()):
        assert fit.get_params()["feature_groups"] is None
        assert repr(fit) == repr(clone(fit))
        summary = fit.summary().query("kind == 'feature'")
        assert summary.eval("importance_low < importance < importance_high").all()
        assert summary.eval("rank_low <= rank <= rank_high").all()
        found, held_out = fit.explain_held_out(X), fit.held_out_
        assert found.feature_names == list(X)
        totals = found.values.sum(axis=1) + found.base_values
        np.testing.assert_allclose(totals[held_out.rows], held_out.outputs[:, 0])
        refit = clone(fit).set_params(feature_groups=[["a", "twin"]]).fit(X, y)
        assert refit.summary().index[0] == "a + twin"


def test_an_unfitted_estimator_of_format_2_gains_the_new_parameter():
    state = NoiseProbedEstimator(LeastSquares()).__getstate__() | {"_format": 2}
    del state["feature_groups"]
    (estimator := NoiseProbedEstimator(None, feature_groups=[])).__setstate__(state)
    assert clone(estimator).feature_groups is None
