"""Rules for `refit=` that choose otherwise than by the best mean."""

import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np


def one_standard_error(*simplest_first: str, metric: str | None = None) -> "OneStandardError":
    """A `refit=` rule: the simplest candidate within one standard error of the best.

    As with any callable `refit`, the search then has no `best_score_`. The winner's score is
    `search.cv_results_["mean_test_score"][search.best_index_]`.

    Parameters
    ----------
    *simplest_first
        Parameters whose smaller values are simpler, the most important first. `"-alpha"` means
        that larger is simpler. `None` counts as larger than any number, as in `max_depth=None`.
    metric
        The metric to go by, where the search has several.
    """
    if not simplest_first or not all(isinstance(name, str) for name in simplest_first):
        raise ValueError(
            "Name the parameters that make a model simple, as in one_standard_error('max_depth')."
        )
    return OneStandardError(simplest_first, metric)


@dataclass(frozen=True)
class OneStandardError:
    simplest_first: tuple[str, ...]
    metric: str | None

    def check(self, candidates: list[dict[str, Any]], metrics: list[str] | None) -> None:
        """Raise for what would otherwise fail only once the search is over."""
        if metrics is not None and (self.metric or "score") not in metrics:
            raise ValueError(f"one_standard_error needs `metric` to be one of {metrics}.")
        known = sorted({name for params in candidates for name in params})
        for name in (name.removeprefix("-") for name in self.simplest_first):
            if name not in known:
                raise ValueError(f"{name!r} is not searched. The searched parameters are {known}.")
        for params in candidates:
            self._complexity(params)

    def __call__(self, results: dict[str, Any]) -> int:
        metrics = [name[len("mean_test_") :] for name in results if name.startswith("mean_test_")]
        self.check(results["params"], metrics)
        metric = self.metric or "score"
        means = results[f"mean_test_{metric}"]
        column = re.compile(rf"split\d+_test_{re.escape(metric)}")
        scores = np.column_stack([results[name] for name in results if column.fullmatch(name)])
        folds = np.isfinite(scores).sum(axis=1)
        # Only those that got as far as the best, in a race or by halving, can be compared with it.
        stages = np.where(np.isnan(means), -1, results.get("iter", folds))
        best = np.lexsort([-means, -stages])[0]
        error = np.nanstd(scores[best], ddof=1) / np.sqrt(folds[best]) if folds[best] > 1 else 0
        close = np.flatnonzero((means >= means[best] - error) & (stages == stages[best]))
        ranked = ((self._complexity(results["params"][row]), -means[row], row) for row in close)
        return int(min(ranked, default=(best,))[-1])

    def _complexity(self, params: dict[str, Any]) -> list[float]:
        complexity = []
        for name in self.simplest_first:
            value = params.get(name.removeprefix("-"))
            if value is not None and not isinstance(value, Real):
                raise ValueError(
                    f"one_standard_error orders by numbers, but {name!r} takes the value {value!r}."
                )
            size = np.inf if value is None else float(value)
            complexity.append(-size if name.startswith("-") else size)
        return complexity
