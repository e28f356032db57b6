"""Keep parallel fits, ours and those around us, from asking for more cores than there are."""

import os
from typing import Any

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import get_active_backend

from sklshap._explain.outputs import library_of
from sklshap._probing.models import clone_model

# These libraries take every core unless told, whatever limit joblib sets on a worker.
_THREAD_SETTINGS = {"lightgbm": "n_jobs", "catboost": "thread_count"}


def _own_cores() -> int:
    """Return this process's share of the cores, which joblib states as an OpenMP limit."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(int(limit), cpu_count()), 1) if limit.isdigit() else cpu_count()


def usable_jobs(n_jobs: int | None) -> int | None:
    """Inside another parallel loop's worker, cut ``n_jobs`` to the worker's share."""
    backend = get_active_backend()[0]
    is_nested = backend.nesting_level and backend.uses_threads
    return min(effective_n_jobs(n_jobs), _own_cores()) if is_nested else n_jobs


def share_cores(model: Any, n_workers: int) -> Any:
    """Return a clone that leaves room for ``n_workers`` fits, unless the user set its threads."""
    model, n_threads = clone_model(model), max(1, _own_cores() // n_workers)
    settings = model.get_params()
    changes = {}
    for prefix, part in [("", model), *((f"{key}__", part) for key, part in settings.items())]:
        name = _THREAD_SETTINGS.get(library_of(part))
        if name and n_threads < cpu_count() and settings.get(prefix + name) is None:
            changes[prefix + name] = n_threads
    return model.set_params(**changes) if changes else model
