import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from sklshap._models.splits import make_splits

X = np.zeros((100, 1))


def test_an_integer_shuffles_and_stratifies():
    y = np.arange(100) < 10
    splits = make_splits(LogisticRegression(), X, y, None, 5, seed=0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(100))
    for train, test in splits:
        assert (len(train), len(test), y[test].sum()) == (80, 20, 2)
        assert np.ptp(test) > 50


def test_groups_stay_whole_and_those_with_a_rare_class_are_spread():
    groups, y = np.arange(100) // 4, np.arange(100) % 20 == 3
    for train, test in make_splits(LogisticRegression(), X, y, groups, 5, seed=0):
        assert set(groups[train]).isdisjoint(groups[test])
        assert y[test].sum() == 1


def test_given_splits_are_kept():
    given = [(np.arange(60), np.arange(60, 100))]
    ((train, test),) = make_splits(Ridge(), X, np.arange(100.0), None, given, seed=0)
    assert (train.tolist(), test.tolist()) == (list(range(60)), list(range(60, 100)))
