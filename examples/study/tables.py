"""Summarise the scores over seeds as Markdown tables."""

from dataclasses import asdict

import pandas as pd

from sklshap.groundtruth import compare_paired

from .published import PUBLISHED

DISTANCES = ["total", "model_side", "explainer_side"]
GLOBAL = ["rank_correlation", "top_active_share", "null_share"]
PER_ROW = ["row_rank_correlation", "sign_agreement", "null_in_top3"]

# The columns that name a setting, and the scores to show (all others if None).
LAYOUTS = {
    "models": (["model"], ["r2", *DISTANCES, *GLOBAL, *PER_ROW]),
    "controls": (["control"], None),
    "training_size": (["model", "rows"], DISTANCES),
    "correlation": (
        ["correlation"],
        [
            "null_share",
            "x6",
            "x5",
            "x4",
            "x6_above_x5",
            "x6_above_x4",
            "total",
            "total_conditional",
        ],
    ),
    "background_size": (["rows"], None),
    "tree_explainers": (["explainer"], ["explainer_side", "total"]),
    "kernel": (["active", "model", "explainer"], ["sign_agreement", "from_exact"]),
    "close_importances": (["method"], ["rank_correlation", "population_rank_correlation"]),
    "defaults": (["model"], ["background", *DISTANCES, "study_explainer_side"]),
    "verdicts": (["correlation"], None),
    "probes": (["data", "learning_rate"], None),
    "additivity": (["explainer"], None),
}
SHOWN_AS_RANGE = {
    *("noise_rank", "copy_rank", "rows_that_miss", "largest_gap", "raw_array_rows", "background")
}

# Experiment, score, and the two settings to compare.
COMPARISONS = [
    ("models", "model_side", "LightGBM", "XGBoost"),
    ("models", "model_side", "CatBoost", "XGBoost"),
    ("models", "model_side", "Random forest", "XGBoost"),
    ("models", "model_side", "MLP", "CatBoost"),
    ("models", "explainer_side", "Ridge", "XGBoost"),
    ("training_size", "model_side", ("XGBoost", 8000), ("XGBoost", 250)),
    ("training_size", "explainer_side", ("XGBoost", 8000), ("XGBoost", 250)),
    ("training_size", "model_side", ("Ridge", 8000), ("Ridge", 250)),
    *(("correlation", "null_share", level, 0) for level in (0.5, 0.9, 0.93, 0.95, 0.99)),
    ("background_size", "explainer_side", 1000, 100),
    ("background_size", "explainer_side", 4000, 1000),
    *(
        ("kernel", "sign_agreement", (active, model, "default"), (active, model, "l1_reg=False"))
        for active in (6, 20)
        for model in ("XGBoost", "Ridge")
    ),
    ("close_importances", "rank_correlation", "SHAP", "total gain"),
    ("close_importances", "rank_correlation", "SHAP", "permutation"),
    ("close_importances", "population_rank_correlation", "SHAP", "permutation"),
]


def render(scores: dict[str, pd.DataFrame]) -> str:
    """Return every table. Figures are means over seeds, with the published one in brackets."""
    parts = [
        f"## {name} ({frame['seed'].nunique()} seeds)\n\n{_markdown(_summary(name, frame))}"
        for name, frame in scores.items()
    ]
    comparisons = _comparisons(scores)
    if len(comparisons):
        parts.append(f"## paired differences\n\n{_markdown(comparisons)}")
    return "Means over seeds; published figures in brackets.\n\n" + "\n\n".join(parts) + "\n"


def _summary(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    keys, shown = LAYOUTS[name]
    settings = frame.drop(columns="seed").groupby(keys, sort=False)
    table = (settings[shown] if shown else settings).agg(_over_seeds)
    for column, figures in PUBLISHED.get(name, {}).items():
        beside = figures.dropna().map(" ({:.3f})".format)
        table[column] += beside.reindex(table.index, fill_value="")
    return table.reset_index()


def _over_seeds(values: pd.Series) -> str:
    if values.dtype == bool:
        return f"{values.sum()} of {len(values)}"
    if not pd.api.types.is_numeric_dtype(values):
        return ", ".join(f"{label} ({count})" for label, count in values.value_counts().items())
    if values.name in SHOWN_AS_RANGE:
        return " to ".join(dict.fromkeys(f"{end:.4g}" for end in (values.min(), values.max())))
    return f"{values.mean():.3f}"


def _comparisons(scores: dict[str, pd.DataFrame]) -> pd.DataFrame:
    rows = []
    for name, score, first, second in COMPARISONS:
        if name not in scores:
            continue
        by_seed = scores[name].set_index([*LAYOUTS[name][0], "seed"])[score].unstack().T
        if first in by_seed and second in by_seed:
            result = asdict(compare_paired(by_seed[first], by_seed[second]))
            rows.append({"experiment": name, "score": score, "of": f"{first} - {second}"} | result)
    return pd.DataFrame(rows).round(4)


def _markdown(table: pd.DataFrame) -> str:
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)
