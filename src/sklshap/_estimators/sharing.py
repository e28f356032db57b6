"""Let estimators that differ only in settings that need no refit share one fit."""

import secrets
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib.parallel import get_active_backend
from sklearn import get_config

from sklshap._models.cloning import draw_seed
from sklshap._models.frozen import is_frozen
from sklshap._models.pickling import dump_without, fingerprint, load_with
from sklshap._models.training import Training
from sklshap._probing.fitting import Fitted, Settings
from sklshap._types import Model, Params

Fit = Callable[[Model, Training, Params, Settings], Fitted]

_LONGEST_WAIT = 2_000_000
"""In seconds. SQLite takes no more."""
_folders: list[str] = []
"""Those of the blocks that this process has opened or heard of. Closed ones no longer exist."""


@contextmanager
def shared_fits() -> Iterator[None]:
    """Within this block, make each distinct fit of sklshap's estimators only once.

    A search over ``rule``, ``fdr``, ``min_loss_increase``, ``always_keep``, ``min_features``,
    ``max_features`` or the later steps of a Pipeline then costs one fit for each fold, and gives
    the results that it gives outside the block. Fits are shared if their model, data, ``fit``
    arguments and all other settings but ``n_jobs`` and ``verbose`` are equal. With
    ``random_state=None``, they share one draw.

    The fits are kept in a temporary folder, which workers on this machine use too, and which is
    deleted at the end of the block.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.pipeline import Pipeline
    >>> from sklshap import ShapImportanceTransformer
    >>> selector = ShapImportanceTransformer(Ridge(0.1), random_state=0)
    >>> pipeline = Pipeline([("select", selector), ("model", Ridge(0.1))])
    >>> search = GridSearchCV(pipeline, {"select__fdr": [0.01, 0.05, 0.1, 0.2]}, cv=3)
    >>> with shared_fits():
    ...     search = search.fit(*load_diabetes(return_X_y=True))
    """
    with TemporaryDirectory(prefix="sklshap-", ignore_cleanup_errors=True) as parent:
        # Others can see the parent's name, and could make a folder of that name once it is gone.
        (folder := Path(parent, secrets.token_hex())).mkdir()
        _folders.append(str(folder))
        try:
            yield
        finally:
            _folders.remove(str(folder))


def open_folder() -> str | None:
    """Return the folder of the latest block that is still open."""
    return next((folder for folder in _folders[::-1] if Path(folder).is_dir()), None)


def join_block(folder: str) -> None:
    """Take part in a block of another process, which an estimator has come from."""
    if folder not in _folders and Path(folder).is_dir():
        _folders.append(folder)


def fit_once(
    fit: Fit, model: Model, data: Training, metadata: Params, settings: Settings
) -> Fitted:
    """Return the result of ``fit``; within a block, that of an equal call if there was one."""
    if (folder := open_folder()) is None:
        return fit(model, data, metadata, settings)
    if isinstance(settings.cv, Iterator):
        settings = replace(settings, cv=list(settings.cv))
    decisive = replace(settings, n_jobs=None, verbose=False)
    digest, kept = fingerprint((model, data.X, data.y, metadata, decisive, get_config()))
    if is_frozen(model):
        kept += [model, getattr(model, "estimator", model)]
    file = Path(folder, digest)
    with _lock(file.with_suffix(".lock")):
        with suppress(FileNotFoundError):
            fitted = load_with(file.read_bytes(), kept)
            draw_seed(settings.random_state)  # A generator moves on, as it does in a fit.
            return fitted
        fitted = fit(model, data, metadata, settings)
        with suppress(FileNotFoundError):  # Another thread's block may have ended meanwhile.
            draft = Path(folder, secrets.token_hex())
            draft.write_bytes(dump_without(fitted, kept))
            draft.replace(file)
        return fitted


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Wait for a worker that is making the same fit. SQLite's lock ends with its process."""
    # Only joblib's own workers run nested tasks themselves. On a backend such as Dask's, waiting
    # tasks could fill the workers that the fit's folds need.
    if not getattr(get_active_backend()[0], "uses_threads", False):
        yield
        return
    with closing(sqlite3.connect(path, timeout=_LONGEST_WAIT)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield
