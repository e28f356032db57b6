"""The parts of their docstrings that the two estimators share."""

SHARED_PARAMETERS = """\
n_noise : int, default=3
        Noise probes: random columns that are independent of everything.
    n_copies : int, default=1
        Copy probes: imperfect copies of the most important columns.
    copy_correlation : float in [0, 1], default=0.9
        Correlation of a copy with its source. For labels, the share that is not shuffled.
    cv : int, splitter or list of splits, default=5
        An integer shuffles and stratifies. It keeps together ``groups``, repeated rows, and runs
        of rows that are alike. ``ShuffleSplit(1)`` is a cheap single holdout.
    background_size : int or "auto", default="auto"
        Training rows that each explanation is measured against.
    explain_size : int or "auto", default="auto"
        Held-out rows to explain, over all folds.
    algorithm : str, default="auto"
        As in `Explainer`.
    n_jobs : int, default=None
        Folds to run at once, on joblib's active backend. The results do not depend on it.
    random_state : int, Generator or RandomState, default=None
        Seeds the probes, the folds, the backgrounds and any unseeded part of ``estimator``.
    verbose : bool, default=False
        Show a progress bar.
    background : table, shap.maskers.Independent or result of shap.kmeans, default=None
        What to explain against, in the folds too. All of it is used, whatever
        ``background_size`` says. None picks training rows.
    feature_groups : dict or list of lists, default=None
        Columns to explain, judge and select as one, as in `Explainer`. In each array with an entry
        for every column, a group's columns all hold its figure."""

SHARED_ATTRIBUTES = """\
estimator_ : estimator
        The model, fitted on all rows and without probes.
    feature_importances_ : ndarray of shape (n_features,)
        Mean absolute SHAP value on held-out rows, averaged over outputs.
    probe_importances_ : Series
        The same for each probe, from one more fit that has them.
    probe_rank_ : Series
        For each probe, one plus the number of columns that are more important.
    copy_sources_ : Series
        The column that each copy probe imitates.
    fold_importances_ : DataFrame
        The importances in each fold, of the columns and then the probes, which only the last has.
    evidence_, pvalues_ : ndarray of shape (n_features,)
        A z-score for "using this column helps on held-out rows", and its upper tail. A column
        that the model never uses is not tested, and gets 0 and 1.
    qvalues_ : ndarray of shape (n_features,)
        The lowest false discovery rate at which each column has evidence.
    loss_increase_ : ndarray of shape (n_features,)
        The share by which the held-out loss rises when the column's effect is taken out.
    loss_ : str
        The name of that loss.
    dependence_ : dict
        What the rows showed: the number of ``"repeated_rows"``, the ``"serial_columns"`` in which
        neighbours are alike, whether the ``"folds_leak"``, and a ``"message"`` on what was done.
    additivity_violations_ : int
        Explained rows whose values miss the model's own output by more than
        ``0.01 + 0.01 * abs(output)``.
    additivity_gaps_ : ndarray of shape (n_explained,)
        How far each explained row misses, on its worst output.
    background_ : table
        The rows that ``estimator_`` is explained against.
    background_size_, n_explained_ : int
        The numbers of rows really used.
    algorithm_ : str
        The algorithm really used.
    held_out_ : HeldOut
        The out-of-fold SHAP ``values``, with their ``rows``, ``fold``, ``base``, ``outputs``
        and ``weights``.
    players_ : Players
        The ``names`` of the groups and lone columns, and each column's place among them,
        ``of_column``.
    seed_ : int
        The seed that was drawn from ``random_state``.
    n_features_in_ : int
        Number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if all are strings."""


def publish(cls: type) -> type:
    """Fill in the shared parts of a docstring, and have pickles name the class's public home."""
    cls.__module__ = "sklshap"
    if cls.__doc__:
        indent = "\n    " if "\n    Parameters" in cls.__doc__ else "\n"  # Python 3.13 dedents.
        shared = {"parameters": SHARED_PARAMETERS, "attributes": SHARED_ATTRIBUTES}
        filled = {key: text.replace("\n    ", indent) for key, text in shared.items()}
        cls.__doc__ = cls.__doc__ % filled
    return cls
