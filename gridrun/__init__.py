"""scikit-learn's model selection with the same numbers: cached, resumable and faster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gridrun.api.bayes import BayesSearchCV as BayesSearchCV
    from gridrun.api.cross_validation import cross_val_score as cross_val_score
    from gridrun.api.cross_validation import cross_validate as cross_validate
    from gridrun.api.curves import learning_curve as learning_curve
    from gridrun.api.curves import validation_curve as validation_curve
    from gridrun.api.early_stopping import EarlyStopping as EarlyStopping
    from gridrun.api.grid import GridSearchCV as GridSearchCV
    from gridrun.api.grid import RandomizedSearchCV as RandomizedSearchCV
    from gridrun.api.halving import HalvingGridSearchCV as HalvingGridSearchCV
    from gridrun.api.halving import HalvingRandomSearchCV as HalvingRandomSearchCV
    from gridrun.api.nested import NestedResult as NestedResult
    from gridrun.api.nested import nested_cv as nested_cv
    from gridrun.api.permutation import permutation_test_score as permutation_test_score
    from gridrun.api.prediction import cross_val_predict as cross_val_predict
    from gridrun.api.race import RaceSearchCV as RaceSearchCV
    from gridrun.api.selection import one_standard_error as one_standard_error
    from gridrun.api.sweep import sweep as sweep
    from gridrun.config import config_context as config_context
    from gridrun.config import get_config as get_config
    from gridrun.config import set_config as set_config
    from gridrun.results.history import list_runs as list_runs
    from gridrun.results.history import load_run as load_run
    from gridrun.results.run import Run as Run
    from gridrun.store.folder import CacheWarning as CacheWarning

# Names load on first use, so that the command line starts without scikit-learn.
_MODULES = {
    "BayesSearchCV": "api.bayes",
    "cross_val_score": "api.cross_validation",
    "cross_validate": "api.cross_validation",
    "learning_curve": "api.curves",
    "validation_curve": "api.curves",
    "EarlyStopping": "api.early_stopping",
    "GridSearchCV": "api.grid",
    "RandomizedSearchCV": "api.grid",
    "HalvingGridSearchCV": "api.halving",
    "HalvingRandomSearchCV": "api.halving",
    "NestedResult": "api.nested",
    "nested_cv": "api.nested",
    "permutation_test_score": "api.permutation",
    "cross_val_predict": "api.prediction",
    "RaceSearchCV": "api.race",
    "one_standard_error": "api.selection",
    "sweep": "api.sweep",
    "config_context": "config",
    "get_config": "config",
    "set_config": "config",
    "list_runs": "results.history",
    "load_run": "results.history",
    "Run": "results.run",
    "CacheWarning": "store.folder",
}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gridrun' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"gridrun.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
