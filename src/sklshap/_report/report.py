"""The public entry: run the checks, and hand them out as tables, text or a page."""

import textwrap
from collections.abc import Callable
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from tqdm.auto import tqdm

from sklshap._estimators.base import ProbedBase
from sklshap._estimators.reuse import as_probed
from sklshap._models.fit_params import row_offsets
from sklshap._models.training import Training, check_model, read_training
from sklshap._optional import require
from sklshap._report import conclusions, seeds
from sklshap._report.checks.additivity import check_additivity
from sklshap._report.checks.background import check_background
from sklshap._report.checks.noise import check_noise
from sklshap._report.checks.partners import check_partners, credit_groups
from sklshap._report.checks.performance import check_performance
from sklshap._report.checks.result import Check
from sklshap._report.checks.training_size import check_training_size
from sklshap._report.variants import Refitter
from sklshap._tables import Table
from sklshap._types import Model, Params, Seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_ROWS = 20


class ImportanceReport:
    """Run the checks that a ranking must pass, and say which features can be reported.

    All the work is done here, on clones. The report prints as text, shows as a page in a
    notebook, and `write_html` saves that page.

    Parameters
    ----------
    estimator : estimator
        A regressor, a classifier or a Pipeline; or a `NoiseProbedEstimator` or
        `ShapImportanceTransformer`, whose settings choose the probes, folds and background.
    X : table of shape (n_samples, n_features)
        An array, a sparse matrix, or a pandas or polars frame, with at least 20 rows.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The target.
    sample_weight, groups : array-like of shape (n_samples,), default=None
        As in `NoiseProbedEstimator.fit`.
    params : dict, default=None
        Further arguments of the model's ``fit``.
    metric : callable, default=None
        Scores the output of ``predict`` as ``metric(y_true, y_pred)``, where 1 is perfect. By
        default ROC AUC for a classifier, R² for a model of the mean, and for any other D², the
        share of its own loss that it removes.
    n_seeds : int, default=5
        Fits of the probed estimator, each with other probes and folds.
    n_jobs : int, default=None
        Fits to run at once; None keeps the estimator's setting. Results do not depend on it.
    random_state : int, Generator or RandomState, default=None
        None keeps the seed of one of sklshap's estimators, and is 0 where there is none.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    conclusions : list of str
        The opening sentences.
    features : DataFrame
        A row for each feature, the most important first. ``report`` is "yes", "in a group" or
        "no", and ``reason`` says why. ``importance`` and ``evidence`` are means over the seeds.
    checks : dict
        By name: "performance", "partners", "training_size", "background", "noise" and
        "additivity". Each has a ``status`` ("pass", "warn" or "fail"), a ``message`` and its
        figures as a ``table``.
    estimator_ : NoiseProbedEstimator or ShapImportanceTransformer
        The fit with the first seed.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import Ridge
    >>> report = ImportanceReport(Ridge(), *make_friedman1(2000, random_state=0))
    >>> report.checks["noise"].status, report.features["report"]["x3"]
    ('pass', 'yes')
    """

    def __init__(
        self,
        estimator: Model,
        X: Table,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        params: Params | None = None,
        metric: Callable[..., float] | None = None,
        n_seeds: int = 5,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_seeds = check_scalar(n_seeds, "n_seeds", Integral, min_val=2)
        if not (metric is None or callable(metric)):
            raise TypeError(f"metric must be a function of y_true and y_pred, got {metric!r}.")
        self.estimator_ = _prepare(estimator, n_jobs, random_state)
        params = {"sample_weight": sample_weight, "groups": groups, **(params or {})}
        data, params = read_training(self.estimator_.estimator, X, y, params)
        _check_data(data, params)
        self._shape = data.X.shape
        with tqdm(total=n_seeds + 4, desc="Seeds", disable=not verbose) as progress:
            self._run(data, params, metric, progress)
        self.features = conclusions.decide(self._consensus, self.checks, n_seeds)
        self.conclusions = conclusions.opening(self.features, self.checks)
        if message := self.estimator_.dependence_["message"]:
            self.conclusions.append(f"Take care (dependent rows): {message}")

    def _run(
        self, data: Training, params: Params, metric: Callable[..., float] | None, progress: tqdm
    ) -> None:
        fits = []
        for fit in seeds.fit_seeds(self.estimator_, data.X, data.y, params, self.n_seeds):
            fits.append(fit)
            progress.update()
        table = self._consensus = seeds.consensus(fits)
        leading = self._leading = seeds.leading_features(table)
        supported = seeds.supported_features(table)
        refitter = Refitter(self.estimator_, data, params, metric)
        self.checks: dict[str, Check] = {}

        def run(name: str, check: Callable[..., Check], *arguments: Any) -> None:
            progress.set_description(name.replace("_", " ").capitalize())
            self.checks[name] = check(*arguments)
            progress.update()

        run("performance", check_performance, refitter, bool(supported))
        run(
            "partners",
            check_partners,
            refitter,
            self.estimator_.held_out_,
            supported or leading,
            leading,
        )
        groups = credit_groups(self.checks["partners"], table.index[table["kind"] == "feature"])
        run("training_size", check_training_size, refitter, leading, groups)
        run("background", check_background, self.estimator_, refitter, leading)
        self.checks["noise"] = check_noise(table, self.n_seeds)
        self.checks["additivity"] = check_additivity(fits, leading)

    def summary(self) -> pd.DataFrame:
        """Return each check's ``status`` and ``message``."""
        rows = {name: (check.status, check.message) for name, check in self.checks.items()}
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["status", "message"])
        return table.rename_axis("check")

    def plot(self, name: str = "importances", *, ax: "Axes | None" = None) -> "Axes":
        """Draw one of the page's pictures. Needs the ``plots`` extra.

        Parameters
        ----------
        name : str, default="importances"
            "importances", "evidence" or the name of a check.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        return require("sklshap._report.pictures", "plots").draw(self, name, ax)

    def to_html(self, title: str = "Feature importance report") -> str:
        """Return the page, with its pictures inside it. Needs the ``report`` extra."""
        return require("sklshap._report.page", "report").render(self, title, "page.html")

    def write_html(
        self, path: str | PathLike[str], title: str = "Feature importance report"
    ) -> None:
        """Write the page to one file that needs no network. Needs the ``report`` extra.

        Parameters
        ----------
        path : str or path
            The file. An existing one is replaced.
        title : str, default="Feature importance report"
            The heading.
        """
        Path(path).write_text(self.to_html(title), encoding="utf-8", errors="replace")

    def _repr_html_(self) -> str:
        page = require("sklshap._report.page", "report")
        return page.render(self, "Feature importance report", "report.html")

    def __repr__(self) -> str:
        lines = [
            textwrap.fill(sentence, 88, break_on_hyphens=False) + "\n"
            for sentence in self.conclusions
        ]
        for check in self.checks.values():
            line = f"[{check.status}] {check.title}: {check.message}"
            lines.append(textwrap.fill(line, 88, subsequent_indent=" " * 7, break_on_hyphens=False))
        return "\n".join([*lines, "", "SHAP describes the model's predictions, not causes."])


def _prepare(estimator: Model, n_jobs: int | None, random_state: Seed) -> ProbedBase:
    probed = as_probed(estimator, n_jobs=n_jobs, random_state=random_state, verbose=False)
    check_model(probed.estimator)
    if probed.n_noise == 0:
        raise ValueError("The report needs noise probes, but the estimator has n_noise=0.")
    # A page that is handed over should come out the same when it is made again.
    return probed.set_params(random_state=0) if probed.random_state is None else probed


def _check_data(data: Training, params: Params) -> None:
    if len(data.y) < MIN_ROWS:
        raise ValueError(f"The checks need at least {MIN_ROWS} rows, but X has {len(data.y)}.")
    if row_offsets(params, len(data.y)) is not None:
        raise ValueError(
            "The report cannot score a model that is fitted with offsets (init_score, base_margin "
            "or baseline), because its predictions lack them."
        )
