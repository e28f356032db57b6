"""Interventional Shapley values by definition, from nothing but a prediction function."""

import math

import numpy as np
import pandas as pd
from scipy import sparse


def brute_force(raw, X, background, players=None):
    """Return ``(values, base)`` by evaluating ``raw`` on every coalition.

    ``values`` is ``(rows, features)`` for a one-dimensional raw output and
    ``(rows, features, outputs)`` otherwise, in the column order of ``X``.
    ``base`` is the mean raw output over the background. ``players`` numbers each
    column's group, and the values then have an entry for each group.
    """
    players = np.arange(X.shape[1]) if players is None else np.asarray(players)
    n, d = X.shape[0], players.max() + 1
    m = background.shape[0]
    member = (np.arange(2**d)[:, None] >> np.arange(d) & 1).astype(bool)

    # For each coalition, row, background row and feature: a row of [X; background].
    source = np.where(
        member[:, None, None, players],
        np.arange(n)[None, :, None, None],
        n + np.arange(m)[None, None, :, None],
    ).reshape(-1, len(players))
    out = np.asarray(raw(_gather(X, background, source)), dtype=float)
    worth = out.reshape(2**d, n, m, *out.shape[1:]).mean(axis=2)

    size = member.sum(axis=1)
    weight = np.array([1 / (d * math.comb(d - 1, s)) for s in range(d)])
    values = []
    for j in range(d):
        without = np.flatnonzero(~member[:, j])
        gain = worth[without | 1 << j] - worth[without]
        values.append(np.tensordot(weight[size[without]], gain, axes=1))
    return np.stack(values, axis=1), worth[0, 0]


def _gather(X, background, source):
    """Take cell ``(i, j)`` from row ``source[i, j]`` of ``[X; background]``."""
    if isinstance(X, pd.DataFrame):
        columns = {}
        for j, name in enumerate(X.columns):
            parts = [X[name], background[name]]
            if isinstance(parts[0].dtype, pd.CategoricalDtype):
                both = pd.api.types.union_categoricals(parts)
            else:
                both = pd.concat(parts)
            columns[name] = pd.Series(both).take(source[:, j]).reset_index(drop=True)
        return pd.DataFrame(columns)
    if sparse.issparse(X):
        # Zeros come back as absent entries; no case stores an explicit zero.
        return type(X)(_gather(X.toarray(), background.toarray(), source))
    return np.take_along_axis(np.vstack([X, background]), source, axis=0)
