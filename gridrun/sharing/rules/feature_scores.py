"""Univariate selectors that differ only in how many features they keep: score the features once."""

from typing import Any

from gridrun.sharing.copies import content
from gridrun.sharing.rule import Fitted, Rule, StandDown, Step, settings, sklearn_classes


class FeatureScores(Rule):
    name = "feature scores"
    shares = "the features' scores between selectors"
    classes = sklearn_classes(
        "SelectKBest SelectPercentile SelectFpr SelectFdr SelectFwe GenericUnivariateSelect"
    )
    transforms = True
    allows_user_code = True

    def family(self, estimator: Any) -> Any:
        return settings(estimator, "k", "percentile", "alpha", "mode", "param")

    def fit(self, step: Step) -> Fitted | None:
        selector, score = step.estimator, step.estimator.score_func
        if step.params:
            return None
        selector.score_func = lambda X, y: step.keep("scores", lambda: _scores(score, X, y))
        try:
            return Fitted(selector, output=selector.fit_transform(step.X, step.y))
        finally:
            selector.score_func = score


def _scores(score: Any, X: Any, y: Any) -> Any:
    before = content(X, y)
    scores = score(X, y)
    if content(X, y) != before:
        raise StandDown  # the other selectors would miss what it wrote
    return scores
