"""A stand-in for a fitted estimator, so that real scorers can judge ready-made predictions."""

from collections.abc import Callable, Collection
from typing import Any

RESPONSE_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class Responder:
    """Answers each of `methods` with `respond(method)`, whatever rows it is given."""

    def __init__(
        self, respond: Callable[[str], Any], methods: Collection[str], tags: Any, classes: Any
    ) -> None:
        self._respond = respond
        self._methods = methods
        self._tags = tags
        if classes is not None:
            self.classes_ = classes

    def __sklearn_tags__(self) -> Any:
        return self._tags

    def __getattr__(self, name: str) -> Callable[[Any], Any]:
        if name not in RESPONSE_METHODS or name not in self._methods:
            raise AttributeError(name)

        def method(X: Any) -> Any:
            return self._respond(name)

        method.__name__ = name  # scorers choose by it how to treat the answer
        return method
