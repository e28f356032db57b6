"""Keep parallel fits, ours and those around us, from asking for more cores than there are."""

import os

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import get_active_backend

from sklshap._libraries import library_of
from sklshap._models.cloning import clone_model
from sklshap._models.wrappers import named_parts
from sklshap._types import Model


def _own_cores() -> int:
    """Return this process's share of the cores, which joblib states as an OpenMP limit."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(int(limit), cpu_count()), 1) if limit.isdigit() else cpu_count()


def usable_jobs(n_jobs: int | None) -> int | None:
    """Inside another parallel loop's worker, cut ``n_jobs`` to the worker's share."""
    backend = get_active_backend()[0]
    is_nested = backend.nesting_level and backend.uses_threads
    return min(effective_n_jobs(n_jobs), _own_cores()) if is_nested else n_jobs


def share_cores(model: Model, n_workers: int) -> Model:
    """Return a clone that leaves room for ``n_workers`` fits, unless the user set its threads."""
    model, n_threads = clone_model(model), max(1, _own_cores() // n_workers)
    changes = {}
    for prefix, part in named_parts(model).items():
        name = library_of(part).thread_setting
        if name and n_threads < cpu_count() and part.get_params().get(name) is None:
            changes[prefix + name] = n_threads
    return model.set_params(**changes) if changes else model
