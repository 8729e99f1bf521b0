"""Vectorizers: analyse each document once, and count a fold once for all ways to prune it."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

from gridrun.sharing.corpus import Corpus, Counts
from gridrun.sharing.probe import clock, probe, same_bits
from gridrun.sharing.rule import Fitted, Part, Rule, StandDown, Step, settings, sklearn_classes

_WEIGHING = ("norm", "use_idf", "smooth_idf", "sublinear_tf")
_AFTER_COUNTING = ("min_df", "max_df", "max_features", "binary", "dtype", *_WEIGHING)
_CODE = ("analyzer", "tokenizer", "preprocessor", "strip_accents")
_MOST_BYTES = 100_000_000  # of analysed documents, kept from fold to fold


class Text(Rule):
    name = "text"
    shares = "tokens between folds, and counts between vectorizers"
    classes = sklearn_classes("CountVectorizer TfidfVectorizer")
    transforms = True
    smallest_family = 1
    allows_user_code = True

    def objection(self, estimator: Any) -> str | None:
        if estimator.input != "content" or estimator.vocabulary is not None:
            return "it reads files or has a fixed vocabulary"
        integers = () if type(estimator) is TfidfVectorizer else (np.int64, np.int32, int)
        if not any(estimator.dtype is each for each in (np.float64, np.float32, *integers)):
            return "the dtype is unusual"
        return None

    def family(self, estimator: Any) -> Any:
        return settings(estimator, *_AFTER_COUNTING)

    def fit(self, step: Step) -> Fitted | None:
        vectorizer = step.estimator
        if step.params or not _agrees():
            return None
        counts = step.keep("counts", lambda: _count(step))
        started = clock()
        pruned, output = Pruned.fit_transform(vectorizer, counts)

        def respond(method: str, part: Part) -> Any:
            return pruned.transform(step.keep(part.side, lambda: counts.of(part.X)))

        return Fitted(vectorizer, respond, output, counts.seconds + clock() - started)


def _count(step: Step) -> Counts:
    vectorizer = step.estimator
    vectorizer._validate_ngram_range()
    vectorizer._warn_for_unused_params()
    analyze = vectorizer.build_analyzer()
    if any(callable(getattr(vectorizer, name)) for name in _CODE):
        # It may warn, draw or read files, which each fold has to see for itself.
        return Counts(Corpus(remembers=False), analyze, step.X)
    corpora: dict[str, Corpus] = step.keep("corpora", dict, "call")
    name = repr(settings(vectorizer, "_stop_words_id", *_AFTER_COUNTING))
    counts = Counts(corpora.setdefault(name, Corpus(remembers=True)), analyze, step.X)
    if sum(corpus.size for corpus in corpora.values()) > _MOST_BYTES:
        del corpora[name]
    return counts


@dataclass(frozen=True)
class Pruned:
    """What one vectorizer makes of the counts."""

    vectorizer: Any
    columns: Any
    weigher: Any

    @classmethod
    def fit_transform(cls, vectorizer: Any, counts: Counts) -> tuple["Pruned", Any]:
        weigher = None
        if type(vectorizer) is TfidfVectorizer:
            weigher = TfidfTransformer(**{name: getattr(vectorizer, name) for name in _WEIGHING})
        pruned = cls(vectorizer, _kept_columns(vectorizer, counts), weigher)
        X = pruned._select(counts.matrix)
        return pruned, weigher.fit(X).transform(X, copy=False) if weigher else X

    def transform(self, matrix: Any) -> Any:
        X = self._select(matrix)
        return self.weigher.transform(X, copy=False) if self.weigher else X

    def _select(self, matrix: Any) -> Any:
        X = matrix[:, self.columns]
        # The matrix's own `astype` would sort each row.
        values = np.ones_like(X.data) if self.vectorizer.binary else X.data
        X.data = values.astype(self.vectorizer.dtype)
        return X


def _kept_columns(vectorizer: Any, counts: Counts) -> Any:
    fewest, most = (
        limit * (1 if isinstance(limit, Integral) else counts.matrix.shape[0])
        for limit in (vectorizer.min_df, vectorizer.max_df)
    )
    columns = np.flatnonzero((counts.documents >= fewest) & (counts.documents <= most))
    if not columns.size:
        raise StandDown
    limit = vectorizer.max_features
    if limit is not None and len(columns) > limit:
        totals = (counts.documents if vectorizer.binary else counts.totals)[columns]
        # The sort is not stable, so ties fall as scikit-learn's do only in its dtype.
        dtype = np.int64 if np.issubdtype(vectorizer.dtype, np.integer) else vectorizer.dtype
        if dtype is np.float32 and totals.max() >= 2**24:
            raise StandDown
        columns = np.sort(columns[np.argsort(-totals.astype(dtype))[:limit]])
    return columns.astype(counts.matrix.indices.dtype)


@probe
def _agrees() -> bool:
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.zipf(1.3, 8) % 90) for _ in range(30)]
    train, test = texts[:24], texts[24:]
    counts = Counts(Corpus(remembers=True), CountVectorizer().build_analyzer(), train)
    for vectorizer in (
        TfidfVectorizer(max_features=25, max_df=0.5, sublinear_tf=True),
        CountVectorizer(max_features=25, dtype=np.int32),
        CountVectorizer(min_df=2, binary=True),
    ):
        real = clone(vectorizer)
        pruned, output = Pruned.fit_transform(vectorizer, counts)
        expected = real.fit_transform(train), real.transform(test)
        if not all(map(_same, (output, pruned.transform(counts.of(test))), expected)):
            return False
    return True


def _same(ours: Any, theirs: Any) -> bool:
    names = ("data", "indices", "indptr", "shape")
    alike = all(same_bits(getattr(ours, name), getattr(theirs, name)) for name in names)
    return alike and type(ours) is type(theirs)
