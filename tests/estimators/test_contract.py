"""Both classes behave as scikit-learn expects of an estimator."""

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import estimator_checks

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer

pytestmark = pytest.mark.filterwarnings(
    "ignore:rule=", "ignore::sklearn.exceptions.ConvergenceWarning"
)

CHEAP = {"cv": 2, "background_size": 8}
SELECTORS = [ShapImportanceTransformer(model, **CHEAP) for model in (Ridge(), LogisticRegression())]
ESTIMATORS = [NoiseProbedEstimator(model, **CHEAP) for model in (Ridge(), LogisticRegression())]


def expected_failures(estimator):
    if isinstance(estimator, NoiseProbedEstimator):
        return {}
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": "Repeated rows draw different noise."
        for kind in ("dense", "sparse")
    }


@estimator_checks.parametrize_with_checks(
    ESTIMATORS + SELECTORS, expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS + SELECTORS)
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_set_output_transform_polars,
    ],
)
def test_names_and_containers_of_the_output(selector, check):
    check(type(selector).__name__, selector)
