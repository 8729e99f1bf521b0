"""Documents as numbered terms, and a fold's counts of them, laid out as scikit-learn's are."""

import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

Analyzer = Callable[[Any], Iterable[Any]]


class Corpus:
    """The terms that one analyzer has found so far."""

    def __init__(self, remembers: bool) -> None:
        self.numbers: dict[Any, int] = defaultdict(count().__next__)
        self._documents: dict[Any, array[int]] | None = {} if remembers else None
        self._alphabet = np.empty(0, dtype=np.intp)
        self._tokens, self._seconds = 0, 0.0

    @property
    def size(self) -> int:
        return 4 * self._tokens + 130 * (len(self.numbers) + len(self._documents or ()))

    @property
    def seconds_per_token(self) -> float:
        return self._seconds / max(self._tokens, 1)

    def read(self, documents: Iterable[Any], analyze: Analyzer) -> tuple[Any, Any]:
        """The numbers of all their tokens, and where each document's begin."""
        tokens, starts = array("i"), [0]
        known, number = self._documents, self.numbers.__getitem__
        for document in documents:
            own = None if known is None else known.get(document)
            if own is None:
                started = time.perf_counter()
                own = array("i", map(number, analyze(document)))
                self._seconds += time.perf_counter() - started
                self._tokens += len(own)
                if known is not None:
                    known[document] = own
            tokens += own
            starts.append(len(tokens))
        return np.asarray(tokens), np.array(starts, dtype=np.int32)

    def alphabet(self) -> Any:
        """The terms' numbers, in the order of the terms."""
        if len(self._alphabet) < len(self.numbers):
            terms = list(self.numbers)
            order = self._alphabet.tolist() + list(range(len(self._alphabet), len(terms)))
            self._alphabet = np.array(sorted(order, key=terms.__getitem__), dtype=np.intp)
        return self._alphabet


class Counts:
    """The training rows' counts of all their terms, with the columns in alphabetical order."""

    def __init__(self, corpus: Corpus, analyze: Analyzer, documents: Iterable[Any]) -> None:
        self._corpus, self._analyze = corpus, analyze
        self._container = type(CountVectorizer().fit_transform(["word"]))  # as configured
        tokens, starts = corpus.read(documents, analyze)
        self.seconds = corpus.seconds_per_token * len(tokens)

        first = np.full(len(corpus.numbers), len(tokens), dtype=np.int32)
        np.minimum.at(first, tokens, np.arange(len(tokens), dtype=np.int32))
        alphabet = corpus.alphabet()
        terms = alphabet[first[alphabet] < len(tokens)]
        self._columns = np.full(len(first) + 1, -1, dtype=np.int32)  # the last is for later terms
        self._columns[terms] = np.arange(len(terms))

        # Within a row, scikit-learn's entries are in the order that their terms first occur in the
        # fold. That decides the order of every later sum.
        by_first = self._tally(first[tokens], starts, len(tokens))
        entries = by_first.data, self._columns[tokens[by_first.indices]], by_first.indptr
        self.matrix = self._container(entries, shape=(len(starts) - 1, len(terms)))
        self.documents = np.bincount(self.matrix.indices, minlength=len(terms))
        self.totals = np.bincount(self.matrix.indices, self.matrix.data, len(terms))

    def of(self, documents: Iterable[Any]) -> Any:
        """Other documents' counts of the same terms, as `transform` has them: sorted."""
        tokens, starts = self._corpus.read(documents, self._analyze)
        columns = self._columns.take(tokens, mode="clip")
        known = np.flatnonzero(columns >= 0)
        starts = np.searchsorted(known, starts).astype(np.int32)
        return self._tally(columns[known], starts, self.matrix.shape[1])

    def _tally(self, columns: Any, starts: Any, width: int) -> Any:
        entries = np.ones_like(columns), columns, starts
        matrix = self._container(entries, shape=(len(starts) - 1, width))
        matrix.sum_duplicates()
        return matrix
