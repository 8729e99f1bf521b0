"""Scorers, each named by what it computes, so that every public name finds the same scores."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.model_selection._validation import _score
from xxhash import xxh3_64_hexdigest

from gridrun.keys import Fingerprint

_OWN_SCORE = Fingerprint("score", frozenset(), frozenset(), False)


class _FloatMark(float):
    """An `error_score` that can be told from a real score by its identity."""


class _IntMark(int):
    pass


class Scoring:
    """`scorer` is what `check_scoring` returns, or None where only predictions are wanted."""

    def __init__(
        self, scorer: Any, error_score: Any, fingerprint: Callable[[Any], Fingerprint | None]
    ) -> None:
        self.scorer = scorer
        self.error_score = error_score
        self.raises = isinstance(error_score, str)
        self.several = isinstance(scorer, _MultimetricScorer)
        single = {} if scorer is None else {"score": scorer}
        self.scorers: dict[str, Any] = scorer._scorers if self.several else single
        self.fingerprints = [
            _OWN_SCORE if is_own_score(each) else fingerprint(each)
            for each in self.scorers.values()
        ]
        # Anything else is a callable, which may look at the estimator, or change it.
        self.standard = all(is_own_score(s) or type(s) is _Scorer for s in self.scorers.values())
        self.uses_own_score = any(map(is_own_score, self.scorers.values()))
        self.keys = self._keys()

    def score(self, estimator: Any, X: Any, y: Any, params: dict[str, Any]) -> dict[str, Any]:
        """The scores by key. One that fails is left out, after scikit-learn's warning."""
        if self.scorer is None:
            return {}
        mark = self.error_score
        if not self.raises:
            mark = _IntMark(mark) if isinstance(mark, Integral) else _FloatMark(mark)
        scores = _score(estimator, X, y, self.scorer, params, mark)
        by_name = scores if self.several else {"score": scores}
        return {self.keys[name]: value for name, value in by_name.items() if value is not mark}

    def shape(self, scores: dict[str, Any] | None) -> Any:
        """Stored scores in the form that scikit-learn's own loop returns. None has not run."""
        absent = float("nan") if scores is None else self.error_score
        found = {name: (scores or {}).get(key, absent) for name, key in self.keys.items()}
        return found if self.several else found["score"]

    def _keys(self) -> dict[str, str]:
        keys: dict[str, str] = {}
        positive_labels: list[str] = []
        for (name, scorer), found in zip(self.scorers.items(), self.fingerprints, strict=True):
            context = [] if self.standard else list(keys.values())
            if (
                len(self.scorers) > 1
                and getattr(scorer, "_response_method", "predict") != "predict"
            ):
                # Scorers share probabilities, which the first one has cut to its own class.
                label = repr(scorer._get_pos_label())
                context += [other for other in positive_labels if other != label]
                positive_labels.append(label)
            own = found.digest if found else name
            keys[name] = xxh3_64_hexdigest(" ".join([own, *context]).encode())
        return keys


def is_own_score(scorer: Any) -> bool:
    return type(scorer) is _PassthroughScorer
