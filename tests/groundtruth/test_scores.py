import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

from sklshap import Explainer
from sklshap.groundtruth import (
    compare_paired,
    control_scores,
    distance,
    explainer_distance,
    make_ground_truth,
    score_explanation,
    score_importances,
)

DATA = make_ground_truth(500, n_test=2000, random_state=0)
TRUTH = DATA.interventional_values(DATA.X_test)
NOISY = TRUTH + np.random.default_rng(0).normal(0, 0.3, TRUTH.shape)


def test_the_truth_is_perfect_and_the_controls_land_on_their_floors():
    scores = control_scores(TRUTH, random_state=0)
    assert scores.loc["truth"].to_dict() == {
        "total": 0,
        "rank_correlation": 1,
        "top_active_share": 1,
        "null_share": 0,
        "row_rank_correlation": 1,
        "sign_agreement": 1,
        "null_in_top3": 0,
    }
    floors = pd.Series({"null_share": 0.4, "row_rank_correlation": 0, "null_in_top3": 5 / 6})
    assert_allclose(scores.loc["constant", floors.index], floors)
    assert_allclose(scores.loc["shuffled", floors.index], floors, atol=0.03)
    assert_allclose(scores.loc["constant", ["rank_correlation", "top_active_share"]], [0, 0.6])
    assert scores.loc["constant", "sign_agreement"] == pytest.approx(0.5, abs=0.03)


def test_scores_of_a_small_case_worked_on_paper():
    truth = np.array([[4, 3, 2, 1, 0], [-4, -3, -2, -1, 0]])
    given = np.array([[4, -3, 2, 1, 0], [-4, -3, -1, -2, 6]])
    expected = {
        "total": np.sqrt(74 / 60),
        "rank_correlation": np.sqrt(0.9),
        "top_active_share": 0.75,
        "null_share": 3 / 13,
        "row_rank_correlation": 0.9,
        "sign_agreement": 0.75,
        "null_in_top3": 0.5,
    }
    assert score_explanation(given, truth).to_dict() == pytest.approx(expected)


def test_row_rank_correlation_is_spearmans():
    given, true = NOISY.to_numpy()[:30], TRUTH.to_numpy()[:30]
    rows = [spearmanr(abs(a[:6]), abs(b[:6])).statistic for a, b in zip(given, true, strict=True)]
    assert score_explanation(given, true)["row_rank_correlation"] == pytest.approx(np.mean(rows))


def test_ties_do_not_favour_the_first_columns():
    tied, true = NOISY.round().to_numpy(), TRUTH.to_numpy()
    assert_allclose(score_explanation(tied, true), score_explanation(tied[:, ::-1], true[:, ::-1]))


def test_the_three_distances_share_one_scale():
    scores = score_explanation(4 * TRUTH, TRUTH, reference=2 * TRUTH)
    assert_allclose(scores[["total", "model_side", "explainer_side"]], [3, 1, 2], rtol=1e-3)


def test_any_container_gives_the_same_scores():
    import polars as pl
    import shap

    backwards = NOISY.iloc[:, ::-1]
    for given in (
        NOISY.to_numpy().tolist(),
        backwards,
        pl.from_pandas(backwards),
        shap.Explanation(NOISY.to_numpy()),
        shap.Explanation(backwards.to_numpy(), feature_names=list(backwards)),
    ):
        assert_allclose(score_explanation(given, TRUTH), score_explanation(NOISY, TRUTH))


def test_importances_are_matched_by_name_and_negative_ones_rank_last():
    importances = TRUTH.abs().mean()[::-1]
    assert score_importances(importances, TRUTH).tolist() == [1, 1, 0]
    importances["x0"] = -5
    assert_allclose(score_importances(importances, TRUTH), [1 / 7, 5 / 6, 0])


def test_explainer_distance_of_a_linear_model_is_its_background_error():
    model = Ridge().fit(DATA.X_train, DATA.y_train)
    X, small, large = DATA.X_test[:50], DATA.X_train[:10], DATA.sample(1000, 0)
    given, exact = (model.coef_ * (X - rows.mean()) for rows in (small, large))
    assert explainer_distance(given, model, X, large) == pytest.approx(distance(given, exact))
    assert explainer_distance(exact, model, X, large) == pytest.approx(0, abs=1e-9)


def test_explainer_distance_takes_the_positive_class_alone():
    model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(DATA.X_train, DATA.y_train > 0)
    X = DATA.X_test[:20]
    both = Explainer(model, DATA.X_train)(X)
    assert explainer_distance(both, model, X, DATA.X_train) == 0
    assert explainer_distance(both[:, :, 1], model, X, DATA.X_train) == 0
    assert explainer_distance(both[:, :, 0], model, X, DATA.X_train) > 1


@pytest.mark.parametrize(
    ("given", "truth", "message"),
    [
        (TRUTH[:5], TRUTH, "same rows"),
        (TRUTH.mask(TRUTH > 3), TRUTH, "missing or infinite"),
        (TRUTH.add_prefix("a"), TRUTH.add_prefix("b"), "other columns"),
        (TRUTH, 0 * TRUTH, "No column is active"),
        (np.ones((2, 3, 4)), np.ones((2, 3, 4)), "one at a time"),
    ],
)
def test_values_that_cannot_be_scored_are_refused(given, truth, message):
    with pytest.raises(ValueError, match=message):
        score_explanation(given, truth)


@pytest.mark.parametrize(
    ("shift", "n_seeds", "verdict"),
    [
        (0.67, 10, "confirmed"),
        (-0.67, 10, "confirmed"),
        (0.66, 10, "not confirmed"),
        (50, 8, "no verdict"),
    ],
)
def test_a_difference_needs_two_standard_errors_and_ten_seeds(shift, n_seeds, verdict):
    base = 100.0 * np.arange(n_seeds)
    result = compare_paired(base + shift + np.resize([1, -1], n_seeds), base)
    assert (result.verdict, result.n_seeds) == (verdict, n_seeds)
    assert result.difference == pytest.approx(shift)
    assert result.standard_error == pytest.approx((n_seeds - 1) ** -0.5)


def test_rounding_is_no_difference():
    assert compare_paired([0.1 + 0.2] * 10, [0.3] * 10).verdict == "not confirmed"


def test_series_are_paired_by_seed():
    scores = pd.Series(np.arange(10.0) ** 2)
    assert compare_paired(scores + 1, scores[::-1]).standard_error == 0
    with pytest.raises(ValueError, match="same seeds"):
        compare_paired(scores, scores[1:])


def test_the_shuffled_control_ranks_no_better_than_chance():
    scores = pd.DataFrame(
        control_scores(TRUTH[:100], random_state=seed).loc["shuffled"] for seed in range(100)
    )
    # Three standard errors of each mean.
    assert scores["rank_correlation"].mean() == pytest.approx(0, abs=0.14)
    assert scores["top_active_share"].mean() == pytest.approx(0.6, abs=0.04)
