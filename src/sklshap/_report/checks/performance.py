"""Is the model good enough to have a ranking?"""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from sklshap._libraries import library_of
from sklshap._models.frozen import check_labels
from sklshap._models.wrappers import unwrap
from sklshap._probing.seen_rows import WERE_SEEN
from sklshap._report.bench import Bench
from sklshap._report.checks.result import Check, Status
from sklshap._report.variants import Refitter
from sklshap._report.wording import score_text
from sklshap._tables import numeric_view, take_columns
from sklshap._types import Model

MIN_SKILL = 0.05
WARN_BELOW_FOREST, FAIL_BELOW_FOREST, FAIL_BELOW_REFITS = 0.8, 0.5, 0.9
FOREST_ROWS, FOREST_COLUMNS = 4000, 100
OWN, BASELINE, FOREST, GIVEN = "this model", "trivial baseline", "random forest", "model as passed"
QUESTION = "Does the model predict well enough on held-out rows to have a ranking at all?"


def check_performance(bench: Bench, has_evidence: bool, given: Model | None) -> Check:
    """Set the model beside a constant, a forest, and the fitted model that it is a refit of.

    A low score alone does not mean underfitting, since the target may be mostly noise. The
    forest shows how much there is to learn.
    """
    predictions, refusal = {OWN: bench.predictions, BASELINE: np.concatenate(bench.constants())}, ""
    if isinstance(bench, Refitter):
        predictions[FOREST] = _forest(bench)
    if given is not None:
        refusals: tuple[type[Exception], ...] = (
            LookupError,
            TypeError,
            *library_of(unwrap(given)[1]).fit_errors(),
        )
        try:
            check_labels(given, bench.data.y)
            predictions[GIVEN] = bench.predict(given).reshape(bench.predictions.shape)
            bench.score(predictions[GIVEN])
        except refusals as cause:
            predictions.pop(GIVEN, None)
            refusal = str(cause).strip().partition("\n")[0]
    scores = pd.Series({name: bench.score(each) for name, each in predictions.items()})
    errors = {
        name: bench.score.standard_error(predictions[OWN], predictions[name])
        for name in scores.index[1:]
    }
    table = pd.DataFrame({bench.scorer.name: scores}).rename_axis("model")
    table["skill"] = (scores - scores[BASELINE]) / ((1 - scores[BASELINE]) or 1)
    table["model's lead"], table["standard error"] = (scores[OWN] - scores)[1:], pd.Series(errors)

    status, message = _judge(table, has_evidence)
    if GIVEN in scores:
        _, skill, lead, error = table.loc[GIVEN]
        message += f" The model as passed has {score_text(scores[GIVEN])}"
        if lead > 2 * error and skill < FAIL_BELOW_REFITS * table.loc[OWN, "skill"]:
            status = "fail"
            message += (
                ", clearly worse, so the refits' ranking does not describe it. To judge that "
                "model, wrap it in FrozenEstimator."
            )
        else:
            message += (
                ", perhaps from training on these rows or on more." if -lead > 2 * error else "."
            )
    elif given is not None:
        status = "fail" if status == "fail" else "warn"
        message += f" The model as passed cannot be scored on these rows: {refusal}"
    elif not isinstance(bench, Refitter) and bench.were_rows_seen():
        status = "fail" if status == "fail" else "warn"
        message += f" {WERE_SEEN}"
    return Check("Performance", QUESTION, status, message, table)


def _judge(table: pd.DataFrame, has_evidence: bool) -> tuple[Status, str]:
    scores, skills, leads, errors = (column for _, column in table.items())
    whose = "The refits'" if GIVEN in scores else "The"
    message = (
        f"{whose} held-out {scores.name} is {score_text(scores[OWN])}, against "
        f"{score_text(scores[BASELINE])} for a constant prediction."
    )
    is_clear = leads[BASELINE] > 2 * errors[BASELINE]
    # A few extreme targets can blur a gain that the features' own evidence bears out.
    if not (is_clear or (leads[BASELINE] > 0 and has_evidence)):
        return "fail", (
            f"{message} The model is not clearly better, so its ranking says nothing about the "
            "target."
        )
    if FOREST in scores and -leads[FOREST] > 2 * errors[FOREST]:
        reached = skills[OWN] / skills[FOREST]
        if reached < WARN_BELOW_FOREST:
            return "fail" if reached < FAIL_BELOW_FOREST else "warn", (
                f"{message} A plain random forest reaches {score_text(scores[FOREST])}, so the "
                "model misses much of what can be predicted, and its ranking may miss features "
                "that matter."
            )
    if not is_clear:
        return (
            "warn",
            f"{message} The gain is within two standard errors, so it may be much smaller.",
        )
    if skills[OWN] < MIN_SKILL:
        return (
            "warn",
            f"{message} The gain is real but slight, so even the top features predict little.",
        )
    return "pass", message


def _forest(refitter: Refitter) -> np.ndarray:
    importances = refitter.intact.importances.to_numpy()[refitter.players.of_column]
    order = np.argsort(-importances, kind="stable")
    X = numeric_view(take_columns(refitter.data.X, np.sort(order[:FOREST_COLUMNS])))
    kind = RandomForestClassifier if is_classifier(refitter.model) else RandomForestRegressor
    forest = kind(
        n_estimators=20,
        min_samples_leaf=3,
        max_features=min(0.6, 12 / X.shape[1]),
        random_state=refitter.seed,
    )
    X, target = X.clip(-1e30, 1e30), refitter.scorer.target  # It uses float32.
    if target is None:
        return refitter.predictions_of(forest, X, refitter.data.y, FOREST_ROWS)
    # In any other loss, the forest learns one Newton step from the best constant.
    loss = target.loss()
    constant = target.fitted(np.zeros((len(X), len(target.mixing))), None)
    steps = loss.residuals(constant) / (loss.curvature(constant).mean(axis=0) + 1e-300)
    return refitter.score.calibrated(
        refitter.predictions_of(forest, X, steps.squeeze(), FOREST_ROWS)
    )
