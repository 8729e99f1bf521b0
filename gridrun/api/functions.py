"""What scikit-learn's evaluation functions all begin with: checks, the splitter, and routing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from sklearn import get_config, model_selection
from sklearn.base import is_classifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection._validation import _check_groups_routing_disabled
from sklearn.utils import indexable
from sklearn.utils._param_validation import validate_params
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from gridrun.api.evaluator import Evaluation, Evaluator, Question
from gridrun.config import OPTION_NAMES, Options, resolve
from gridrun.fitting.data import Data

F = TypeVar("F", bound=Callable[..., Any])

_TWINS = dict(vars(model_selection))  # as they are before `gridrun run` swaps them


def like_sklearn(function: F) -> F:
    """Check the arguments as scikit-learn's function of the same name does."""
    constraints = _TWINS[function.__name__]._skl_parameter_constraints
    return cast(F, validate_params(constraints, prefer_skip_nested_validation=False)(function))


@dataclass
class Arguments:
    """A function's arguments, checked, with each piece of metadata sent to its consumer."""

    kind: str
    estimator: Any
    X: Any
    y: Any
    cv: Any
    scorer: Any
    options: Options
    n_jobs: int | None
    verbose: int
    split_params: dict[str, Any]
    fit_params: dict[str, Any]
    score_params: dict[str, Any]

    def splits(self) -> Iterable[tuple[Any, Any]]:
        splits: Iterable[tuple[Any, Any]] = self.cv.split(self.X, self.y, **self.split_params)
        return splits

    def evaluator(self, *proposer: Any, **question: Any) -> Evaluator:
        return Evaluator(
            Evaluation(
                self.kind,
                self.estimator,
                Data(self.X, self.y, self.fit_params),
                Question(self.scorer, self.score_params, **question),
                [self.cv, self.split_params, *proposer],
                self.options,
                self.n_jobs,
                self.verbose,
            )
        )


def check_arguments(kind: str, given: dict[str, Any], scorer: Any, fit: str = "fit") -> Arguments:
    """`given` is the function's `locals()`, and `fit` the method that gets the fit parameters."""
    estimator, groups, params = given["estimator"], given["groups"], given["params"] or {}
    _check_groups_routing_disabled(groups)
    X, y, groups = indexable(given["X"], given["y"], groups)
    cv = model_selection.check_cv(given["cv"], y, classifier=is_classifier(estimator))
    options = resolve(**{name: given.get(name) for name in OPTION_NAMES})
    options = replace(options, time_budget=None)  # there is nothing to pick among
    routed: Any = {"groups": groups}, dict(params), {}
    if get_config()["enable_metadata_routing"]:
        consumers = {"splitter": (cv, "split"), "estimator": (estimator, fit)}
        routed = route(kind, params, consumers | {"scorer": (scorer, "score")})
    return Arguments(
        kind, estimator, X, y, cv, scorer, options, given["n_jobs"], given["verbose"], *routed
    )


def route(kind: str, params: dict[str, Any], consumers: dict[str, tuple[Any, str]]) -> Any:
    """The metadata that each consumer's method has asked for."""
    owner = "cross_validate" if kind == "cross_val_score" else kind  # as scikit-learn names it
    router = MetadataRouter(owner=owner)
    for name, (consumer, method) in consumers.items():
        if consumer is not None:
            mapping = MethodMapping().add(caller="fit", callee=method)
            router.add(**{name: consumer}, method_mapping=mapping)
    try:
        routed = process_routing(router, "fit", **params)
    except UnsetMetadataPassedError as error:
        raise UnsetMetadataPassedError(
            message=str(error).replace(f"{owner}.fit", owner),
            unrequested_params=error.unrequested_params,
            routed_params=error.routed_params,
        ) from None
    return [
        {} if consumer is None else dict(routed[name][method])
        for name, (consumer, method) in consumers.items()
    ]
