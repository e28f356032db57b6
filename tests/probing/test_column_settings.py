import pytest

from sklshap._probing.column_settings import declared_categories, extend_settings
from sklshap._probing.columns import NoiseScale, Probes

PROBES = Probes(3, (None, 1), 0.9, NoiseScale(0, 1, False, False), seed=0)
LABELS = ["a", "b", "c", "noise", "copy"]


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("monotone_constraints", [1, -1, 0], [1, -1, 0, 0, -1]),
        ("monotone_constraints", (1, -1, 0), (1, -1, 0, 0, -1)),
        ("monotone_constraints", "(1,-1,0)", "(1,-1,0,0,-1)"),
        ("monotone_constraints", {"b": 1}, {"b": 1, "copy": 1}),
        ("monotone_constraints", {1: 1}, {1: 1, 4: 1}),
        ("monotone_constraints", (1, -1), (1, -1, 0, 0, -1)),
        ("monotone_constraints", "(1)", "(1,0,0,0,0)"),
        ("monotone_constraints", "0:1,1:-1", "0:1,1:-1,4:-1"),
        ("monotone_constraints", "b:-1", "b:-1,copy:-1"),
        ("monotone_constraints", {"1": 1}, {"1": 1, "4": 1}),
        ("feature_weights", [3, 5], [3, 5, 1, 3, 5]),
        ("first_feature_use_penalties", [3], [3, 0, 0, 0, 0]),
        ("fc", "2,10,9", "2,10,9,9,10"),
        ("metric_params", {"w": [1, 5, 2], "p": 3}, {"w": [1, 5, 2, 2, 5], "p": 3}),
        ("categorical_feature", "name:a,b", "name:a,b,copy"),
        ("model__feature_weights", [1, 5, 2], [1, 5, 2, 2, 5]),
        ("cat_features", ["a", "b"], ["a", "b", "copy"]),
        ("cat_features", [0], [0]),
        ("categorical_feature", "0,1", "0,1,4"),
        ("categorical_features", [False, True, True], [False, True, True, False, True]),
        ("categorical_features", "from_dtype", "from_dtype"),
        ("feature_types", ["q", "c", "c"], ["q", "c", "c", "q", "c"]),
        ("interaction_constraints", [[0, 1], [2]], [[0, 1, 4], [2], [3]]),
        ("interaction_constraints", [["a", "b"]], [["a", "b", "copy"], ["noise"]]),
        ("interaction_constraints", "[0,1],[2]", "[0,1,4],[2],[3]"),
        ("interaction_cst", "pairwise", "pairwise"),
        ("kernel__length_scale", 2.0, 2.0),
    ],
)
def test_a_copy_gets_what_its_source_has_and_noise_is_neutral(name, given, expected):
    assert extend_settings({name: given, "depth": 3}, PROBES, LABELS) == {name: expected}


@pytest.mark.parametrize(
    "settings",
    [
        {"cat_features": ["b"]},
        {"categorical_feature": [1]},
        {"categorical_features": [False, True, False]},
        {"feature_types": ["q", "c", "q"]},
        {"feature_name": ["u", "v", "w"], "categorical_feature": ["v"]},
    ],
)
def test_declared_categories(settings):
    assert declared_categories(settings, PROBES, LABELS) == {1}
