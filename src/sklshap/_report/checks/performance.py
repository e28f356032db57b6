"""Is the model good enough to have a ranking?"""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from sklshap._report.checks.result import Check, Status
from sklshap._report.variants import Refitter
from sklshap._report.wording import score_text
from sklshap._tables import numeric_view, take_columns

MIN_SKILL = 0.05
WARN_BELOW_FOREST, FAIL_BELOW_FOREST = 0.8, 0.5
FOREST_ROWS, FOREST_COLUMNS = 4000, 100


def check_performance(refitter: Refitter, has_evidence: bool) -> Check:
    """Set the model beside a constant and a forest.

    A low score alone does not mean underfitting, since the target may be mostly noise. The
    forest shows how much there is to learn.
    """
    scorer, model = refitter.scorer, refitter.intact.predictions
    baseline = np.concatenate([fold.predictions for fold in refitter.constant_folds()])
    forest = _forest(refitter)
    predictions = {"this model": model, "trivial baseline": baseline, "random forest": forest}
    scores = pd.Series({name: refitter.score(each) for name, each in predictions.items()})
    own, trivial, rival = scores
    skills = (scores - trivial) / ((1 - trivial) or 1)
    error, forest_error = (
        refitter.score.standard_error(model, other) for other in (baseline, forest)
    )
    reached = skills["this model"] / max(skills["random forest"], np.finfo(float).eps)

    status: Status = "pass"
    message = (
        f"The held-out {scorer.name} is {score_text(own)}, against {score_text(trivial)} "
        "for a constant prediction."
    )
    is_clear = own - trivial > 2 * error
    # A few extreme targets can blur a gain that the features' own evidence bears out.
    if not (is_clear or (own > trivial and has_evidence)):
        status = "fail"
        message += " The model is not clearly better, so its ranking says nothing about the target."
    elif reached < WARN_BELOW_FOREST and rival - own > 2 * forest_error:
        status = "fail" if reached < FAIL_BELOW_FOREST else "warn"
        message += (
            f" A plain random forest reaches {score_text(rival)}, so the model misses much of "
            "what can be predicted, and its ranking may miss features that matter."
        )
    elif not is_clear:
        status = "warn"
        message += " The gain is within two standard errors, so it may be much smaller."
    elif skills["this model"] < MIN_SKILL:
        status = "warn"
        message += " The gain is real but slight, so even the top features predict little."
    table = pd.DataFrame({scorer.name: scores, "skill": skills}).rename_axis("model")
    table["model's lead"] = (own - scores).iloc[1:]
    table["standard error"] = [np.nan, error, forest_error]
    question = "Does the model predict well enough on held-out rows to have a ranking at all?"
    return Check("Performance", question, status, message, table)


def _forest(refitter: Refitter) -> np.ndarray:
    order = np.argsort(-refitter.intact.importances.to_numpy(), kind="stable")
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
