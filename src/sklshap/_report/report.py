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
from sklshap._inference.verdicts import USEFUL
from sklshap._models.fit_params import row_offsets
from sklshap._models.frozen import check_frozen, is_frozen
from sklshap._models.training import Training, check_model, read_training
from sklshap._optional import require
from sklshap._report import conclusions, provenance, seeds
from sklshap._report.bench import Bench
from sklshap._report.checks.additivity import check_additivity
from sklshap._report.checks.background import check_background
from sklshap._report.checks.leakage import check_leakage, suspect_features
from sklshap._report.checks.noise import check_noise
from sklshap._report.checks.partners import check_partners, credit_groups
from sklshap._report.checks.performance import check_performance
from sklshap._report.checks.result import Check
from sklshap._report.checks.training_size import check_training_size
from sklshap._report.effects import describe_effects
from sklshap._report.interactions import find_interactions, not_tested
from sklshap._report.variants import Refitter
from sklshap._tables import Table
from sklshap._types import Columns, Model, Params, Seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_ROWS, MAX_PRINTED = 20, 10


class ImportanceReport:
    """Run the checks that a ranking must pass, and say which features can be reported.

    All the work is done here, and the model is not changed. The report prints as text, shows as
    a page in a notebook, and `write_html` saves that page.

    Parameters
    ----------
    estimator : estimator
        A regressor, a classifier or a Pipeline; or a `NoiseProbedEstimator` or
        `ShapImportanceTransformer`, whose settings choose the probes, folds and background.
        The report describes refits of it. ``FrozenEstimator(model)`` has a fitted model or
        Booster judged as it is, on rows that must be new to it; nothing is then fitted.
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
        Fits of the probed estimator, each with other probes and folds. A frozen model has one.
    n_jobs : int, default=None
        Fits to run at once; None keeps the estimator's setting. Results do not depend on it.
    random_state : int, Generator or RandomState, default=None
        None keeps the seed of one of sklshap's estimators, and is 0 where there is none.
    verbose : bool, default=False
        Show a progress bar.
    feature_groups : dict or list of lists, default=None
        As on `Explainer`: each group counts as one feature. None keeps the estimator's setting.

    Attributes
    ----------
    conclusions : list of str
        The opening sentences.
    features : DataFrame
        A row for each feature, the most important first. ``report`` is "yes", "in a group" or
        "no", and ``reason`` says why. ``importance`` and ``evidence`` are means over the seeds.
        ``importance_low``, ``importance_high``, ``rank_low`` and ``rank_high`` are 95% intervals.
        ``direction`` and ``effect`` say how a reported feature moves the output.
    interactions : DataFrame
        The pairs among the top ten features that help beyond their main effects, as in
        `inspection.interaction_importance`.
    units : str
        The scale of the importances and the effects.
    settings : Series
        The model's settings, the seed, the versions, and the sizes that were used.
    checks : dict
        By name: "performance", "leakage", "partners", "training_size", "background", "noise"
        and "additivity". Each has a ``status`` ("pass", "warn", "fail" or "not run"), a
        ``message`` and its figures as a ``table``.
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
        feature_groups: Columns = None,
    ) -> None:
        check_scalar(n_seeds, "n_seeds", Integral, min_val=2)
        if not (metric is None or callable(metric)):
            raise TypeError(f"metric must be a function of y_true and y_pred, got {metric!r}.")
        self.estimator_ = _prepare(
            estimator, n_jobs=n_jobs, random_state=random_state, feature_groups=feature_groups
        )
        self._is_frozen = is_frozen(self.estimator_.estimator)
        self.n_seeds = 1 if self._is_frozen else n_seeds
        given = None if self._is_frozen else provenance.already_fitted(estimator)
        params = {"sample_weight": sample_weight, "groups": groups, **(params or {})}
        data, params = read_training(self.estimator_.estimator, X, y, params)
        _check_data(data, params)
        passed = [name for name, value in params.items() if value is not None]

        with tqdm(total=self.n_seeds + 6, desc="Seeds", disable=not verbose) as progress:
            fits = []
            for fit in seeds.fit_seeds(self.estimator_, data.X, data.y, params, self.n_seeds):
                fits.append(fit)
                progress.update()
            arguments = self.estimator_, data, metric
            bench = Bench(*arguments) if self._is_frozen else Refitter(*arguments, params)
            self._run_checks(fits, bench, given, progress)
            progress.set_description("Effects")
            self._describe(bench, passed)
            progress.update()

        self.units = provenance.units_of(self.estimator_, data, getattr(y, "name", None))
        self.settings = provenance.settings_of(self.estimator_, self.n_seeds, data, passed)
        self.conclusions = [] if given is None else [conclusions.OF_REFITS]
        self.conclusions += conclusions.opening(self.features, self.checks, self.interactions)
        if message := self.estimator_.dependence_["message"]:
            self.conclusions.append(f"Take care (dependent rows): {message}")

    def _run_checks(
        self, fits: list[ProbedBase], bench: Bench, given: Model | None, progress: tqdm
    ) -> None:
        table = self._consensus = seeds.consensus(fits)
        leading = self._leading = seeds.leading_features(table)
        supported, names = seeds.supported_features(table), table.index[table["kind"] == "feature"]
        self.checks: dict[str, Check] = {}

        def run(name: str, check: Callable[..., Check], *arguments: Any) -> None:
            progress.set_description(name.replace("_", " ").capitalize())
            self.checks[name] = check(*arguments)
            progress.update()

        run("performance", check_performance, bench, bool(supported), given)
        run("leakage", check_leakage, bench)
        run("partners", check_partners, bench, supported or leading, leading)
        groups = credit_groups(self.checks["partners"], list(dict.fromkeys([*supported, *names])))
        run("training_size", check_training_size, bench, leading, groups[names])
        run("background", check_background, bench, leading)
        self.checks["noise"] = check_noise(table, self.n_seeds)
        self.checks["additivity"] = check_additivity(fits, leading)
        leaks = suspect_features(self.checks["leakage"], bench)
        self.features = conclusions.decide(table, self.checks, groups, leaks, self.n_seeds)

    def _describe(self, bench: Bench, passed: list[str]) -> None:
        """Add how the reported features act, alone and in pairs."""
        table = self.features
        reported = table.index[(table["report"] != conclusions.NO) & table["verdict"].isin(USEFUL)]
        effects = describe_effects(bench, reported.tolist())
        table["direction"] = pd.Series({name: each.direction for name, each in effects.items()})
        table["effect"] = pd.Series({name: each.sentence for name, each in effects.items()})
        self._effects = {name: each for name, each in effects.items() if len(each.curve) > 1}
        self._interactions = not_tested("no feature can be reported")
        if len(reported):
            self._interactions = find_interactions(bench, table["importance"], passed)
        self.interactions = self._interactions.passing

    def summary(self) -> pd.DataFrame:
        """Return each check's ``status`` and ``message``."""
        rows = {name: (check.status, check.message) for name, check in self.checks.items()}
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["status", "message"])
        return table.rename_axis("check")

    def plot(
        self, name: str = "importances", *, ax: "Axes | None" = None, feature: str | None = None
    ) -> "Axes":
        """Draw one of the page's pictures. Needs the ``plots`` extra.

        Parameters
        ----------
        name : str, default="importances"
            "importances", "evidence", "effect", "interactions", or a check that was run.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure.
        feature : str, optional
            For "effect", a reported feature. By default the first.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        return require("sklshap._report.pictures", "plots").draw(self, name, ax, feature)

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
        def wrapped(line: str, indent: int = 0) -> str:
            return textwrap.fill(line, 88, subsequent_indent=" " * indent, break_on_hyphens=False)

        reported = self.features[self.features["report"] != conclusions.NO].head(MAX_PRINTED)
        blocks = [
            *([wrapped(sentence)] for sentence in self.conclusions),
            [
                wrapped(f"Importances, with 95% intervals, and effects are in {self.units}."),
                *(wrapped(f"  {conclusions.profile(*row)}", 4) for row in reported.iterrows()),
            ],
            [wrapped(f"[{c.status}] {c.title}: {c.message}", 7) for c in self.checks.values()],
            [wrapped(f"{name}: {text}", 4) for name, text in self.settings.items()],
            ["SHAP describes the model's predictions, not causes."],
        ]
        return "\n\n".join(map("\n".join, blocks))


def _prepare(estimator: Model, **settings: Any) -> ProbedBase:
    probed = as_probed(estimator, verbose=False, **settings)
    if is_frozen(probed.estimator):
        check_frozen(probed.estimator, {})
    else:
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
