"""Running an unedited scikit-learn script on gridrun.

Nothing heavy is imported before the script starts, since it may first set a variable such as
OMP_NUM_THREADS.
"""

import builtins
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType, TracebackType
from typing import Any

SWAPPED_NAMES = frozenset(
    {
        "GridSearchCV",
        "HalvingGridSearchCV",
        "HalvingRandomSearchCV",
        "RandomizedSearchCV",
        "cross_val_predict",
        "cross_val_score",
        "cross_validate",
        "learning_curve",
        "permutation_test_score",
        "validation_curve",
    }
)
_HOME = "sklearn.model_selection"
# gridrun builds on the originals, and an estimator such as RidgeCV uses them inside its fit.
_KEEP_ORIGINALS = ("sklearn", "gridrun", "importlib")


class _SwappedModule(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        if name not in SWAPPED_NAMES or not getattr(found, "__module__", "").startswith(_HOME):
            return found
        asker = str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0]
        return found if asker in _KEEP_ORIGINALS else getattr(import_module("gridrun"), name)


class _SwappingFinder:
    """Leaves the import as it is, but for the class of the module."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _HOME else None
        if spec and spec.loader:
            vars(spec.loader)["create_module"] = lambda spec: _SwappedModule(spec.name)
        return spec


def swap_names() -> None:
    """From now on, code that asks `sklearn.model_selection` for one of the names gets gridrun's."""
    if _HOME in sys.modules:
        sys.modules[_HOME].__class__ = _SwappedModule
    else:
        sys.meta_path.insert(0, _SwappingFinder())


def run_script(script: str, arguments: Sequence[str]) -> None:
    """Do as `python SCRIPT ARGUMENTS` does. The script's exceptions are left to the interpreter."""
    path = os.path.abspath(script)
    loader = SourceFileLoader("__main__", path)
    main = ModuleType("__main__")
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    sys.modules["__main__"] = main
    sys.argv = [script, *arguments]
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    swap_names()
    try:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))
    except BaseException as error:
        _start_traceback_at(error.__traceback__ and error.__traceback__.tb_next)
        raise


def _start_traceback_at(first: TracebackType | None) -> None:
    report = sys.excepthook

    def without_own_frames(kind: type[BaseException], error: BaseException, _: Any) -> None:
        report(kind, error.with_traceback(first), first)

    sys.excepthook = without_own_frames
