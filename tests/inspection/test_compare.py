import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer
from sklshap.inspection import compare_importances, partial_dependence, permutation_importance

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1500, 3)), columns=["null", "b", "a"])
Y = 2 * X.a + X.b + 0.1 * RNG.normal(size=len(X))


def test_each_method_gives_its_own_known_value():
    result = compare_importances(LinearRegression(), X.assign(b=1000 * X.b), Y, random_state=0)
    effect = np.array([2, 1])
    expected = np.c_[effect * np.sqrt(2 / np.pi), 2 * effect**2, effect**2, effect]
    assert_allclose(result.importances.loc[["a", "b"]], expected, rtol=0.12)
    assert_allclose(result.importances.drop(["a", "b"]), 0, atol=0.02)
    assert result.kinds.value_counts().to_dict() == {"feature": 3, "noise": 3, "copy": 1}
    assert (result.ranks.loc["a"] == 1).all()
    assert result.questions.loc["ablation", "unit"] == "rise in mean squared error"
    assert "refitted without" in repr(result)


@pytest.mark.parametrize("kind", [NoiseProbedEstimator, ShapImportanceTransformer])
def test_our_estimators_bring_their_settings(kind):
    ours = kind(Ridge(), n_noise=1, n_copies=0, cv=2, random_state=3).fit(X, Y)
    result = compare_importances(ours, X, Y, methods=["builtin", "shap"])
    assert result.importances.columns.tolist() == ["builtin", "shap"]
    assert_allclose(result.importances["shap"], ours.summary()["importance"])


def test_encoded_columns_are_credited_to_their_input():
    frame = X.assign(a=pd.qcut(X.a, 3, labels=["low", "mid", "high"]).astype(str))
    encoder = make_column_transformer((OneHotEncoder(), ["a"]), remainder="passthrough")
    model = make_pipeline(encoder, DecisionTreeClassifier(max_depth=4))
    ours = NoiseProbedEstimator(model, cv=KFold(2).split(X))
    result = compare_importances(ours, frame, Y > 0, random_state=0)
    assert ours.random_state is None
    assert (result.ranks.loc[["a", "b"]].T == [1, 2]).all(axis=None)
    assert result.importances["builtin"].sum() == pytest.approx(1)


def test_builtin_is_skipped_when_steps_mix_the_columns():
    model, options = make_pipeline(PCA(), Ridge()), {"cv": 2, "random_state": 0}
    result = compare_importances(model, X[:60], Y[:60], methods=["shap", "builtin"], **options)
    assert result.importances.columns.tolist() == ["shap"]
    with pytest.raises(ValueError, match="reports no importance"):
        compare_importances(model, X[:60], Y[:60], methods="builtin", **options)


def test_ablation_covers_the_top_columns_and_the_probes():
    wide = np.random.default_rng(0).normal(size=(200, 25))
    result = compare_importances(
        Ridge(), wide, wide @ np.arange(25, 0, -1), methods=["ablation"], cv=2, random_state=0
    )
    skipped = result.importances.index[result.importances["ablation"].isna()]
    assert sorted(skipped) == [f"x{j}" for j in range(20, 25)]


def test_an_unknown_method_is_refused():
    with pytest.raises(ValueError, match="methods must be some of"):
        compare_importances(Ridge(), X, Y, methods=["gain"])


@pytest.mark.parametrize("kind", [NoiseProbedEstimator, ShapImportanceTransformer])
def test_our_estimators_are_inspected_as_the_model_inside(kind):
    ours, bare = kind(Ridge(), cv=2, random_state=0).fit(X, Y), Ridge().fit(X, Y)
    assert_allclose(*(partial_dependence(model, X, "a").average for model in (ours, bare)))
    assert_allclose(
        *(permutation_importance(model, X, Y, random_state=0).errors for model in (ours, bare))
    )


def test_a_group_is_one_row_under_each_method():
    ours = NoiseProbedEstimator(Ridge(), feature_groups={"both": ["b", "a"]}, random_state=0)
    result = compare_importances(ours, X, Y)
    expected = [np.sqrt(5 * 2 / np.pi), 10, 5, 3]
    assert_allclose(result.importances.loc["both"], expected, rtol=0.12)


def test_a_frozen_model_is_refused():
    with pytest.raises(TypeError, match="cannot be refitted"):
        compare_importances(FrozenEstimator(Ridge().fit(X, Y)), X, Y)
