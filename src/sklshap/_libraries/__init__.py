"""All that is known about each model library, in one module for each."""

from functools import lru_cache

from sklshap._libraries.catboost import CatBoost
from sklshap._libraries.library import Library, Role
from sklshap._libraries.lightgbm import LightGBM
from sklshap._libraries.sklearn import ScikitLearn
from sklshap._libraries.xgboost import XGBoost
from sklshap._types import Model

__all__ = ["LIBRARIES", "Library", "Role", "library_of", "role_of"]

# The first match counts. Boosters derive from scikit-learn's classes, so that comes last.
LIBRARIES: list[Library] = [
    XGBoost(),
    LightGBM(),
    CatBoost(),
    ScikitLearn(),
]


def library_of(model: Model) -> Library:
    """Return the library whose conventions a model follows, without importing any other."""
    packages = _packages(type(model).__mro__)
    library = next((each for each in LIBRARIES if each.package in packages), LIBRARIES[-1])
    library.check_version()
    return library


@lru_cache(maxsize=256)
def _packages(bases: tuple[type, ...]) -> set[str]:
    return {base.__module__.partition(".")[0] for base in bases}


def role_of(key: str) -> Role | None:
    """Return what a setting or an argument of ``fit`` is for, whichever step it goes to."""
    name = key.rpartition("__")[2]
    roles = (role for each in LIBRARIES for role, names in each.parameters.items() if name in names)
    return next(roles, None)
