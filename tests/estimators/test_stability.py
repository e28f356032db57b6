import numpy as np
import pandas as pd
import pytest
from estimators.toy_data import mixed, numbers
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer, seed_stability, summarize_fits


def test_seed_stability_summarizes_one_fit_for_each_seed():
    X, y = numbers()
    weights = np.linspace(1, 2, 300)
    fits = [
        NoiseProbedEstimator(Ridge(), random_state=seed).fit(X, y, sample_weight=weights)
        for seed in range(4)
    ]
    table = seed_stability(
        NoiseProbedEstimator(Ridge(), random_state=7), X, y, 4, sample_weight=weights
    )
    assert_frame_equal(table, summarize_fits(fits))
    assert_frame_equal(table, seed_stability(Ridge(), X, y, 4, sample_weight=weights))
    ranks = pd.DataFrame([fit.probe_rank_ for fit in fits])
    assert table.loc[ranks.columns, "rank_mean"].tolist() == ranks.mean().tolist()
    assert table.loc["a", ["rank_min", "rank_max", "selection_frequency"]].tolist() == [1, 1, 1]
    assert table.loc["noise_0", "selection_frequency"] == 0


def test_fits_of_a_pipeline_line_up_by_name_when_their_columns_differ():
    X, y = mixed()
    X.loc[0, "city"] = "Aarhus"  # One fold lacks it, which shifts all other encoded columns.
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["city"]))
    pipeline = make_pipeline(encoder, ShapImportanceTransformer(Ridge(), random_state=0), Ridge())
    table = summarize_fits(cross_validate(pipeline, X, y, cv=3, return_estimator=True)["estimator"])
    assert table.loc["onehotencoder__city_Aarhus", "n_fits"] == 2
    assert table.loc["onehotencoder__city_Oslo", ["n_fits", "selection_frequency"]].tolist() == [
        3,
        1,
    ]


@pytest.mark.parametrize(
    ("fits", "cause"),
    [
        ([], "empty"),
        ([Ridge()], "holds no fitted"),
        ([NoiseProbedEstimator(Ridge())], "not fitted"),
        ({"estimator": []}, "list of fitted"),
    ],
)
def test_bad_fits(fits, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        summarize_fits(fits)
