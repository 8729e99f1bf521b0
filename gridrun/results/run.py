"""A search or sweep, as people look at it. Heavy libraries are imported on use."""

import os
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gridrun.results.failures import Cause, causes
from gridrun.results.judged import judged
from gridrun.results.standings import Standings
from gridrun.store.ledger import Counts, Ledger

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from gridrun.results.overview import Overview

_ROWS_AT_A_GLANCE = 5


class Run:
    """The tasks of one search or sweep, and their results.

    You get one as `search.run_`, from `sweep` or from `load_run`. It holds its results itself, so
    it needs neither the cache nor the data. A candidate is known by its index in `cv_results_`. A
    search's only metric is named "score", and the bare number of a sweep "value".
    """

    def __init__(self, ledger: Ledger, status_without_ending: str = "running") -> None:
        self._ledger = ledger
        self._status_without_ending = status_without_ending

    @property
    def id(self) -> str:
        """What `load_run` and the command line know this run by."""
        return self._ledger.header.id

    @property
    def counts(self) -> Counts:
        """The numbers of tasks: `total`, `cached`, `computed` and `failed`."""
        return self._ledger.counts()

    @property
    def status(self) -> str:
        """One of "finished", "out of time", "interrupted", "failed", "running" and "killed"."""
        ending = self._ledger.ending
        return ending.status if ending else self._status_without_ending

    def table(self, metric: str | None = None) -> "pd.DataFrame":
        """One row per candidate, the best first.

        The columns are the parameters, then `mean_`, `sem_` (the standard error) and `rank_` for
        each metric, and `mean_fit_time`. A candidate with a failed or pending task has no mean and
        ranks last. While tasks are pending, `so_far` is the mean of the `n_done` finished ones.

        Parameters
        ----------
        metric : str, optional
            The metric to order by. None means the one that the search chose by.
        """
        from gridrun.results.tables import candidate_table

        return candidate_table(self._standings(), metric)

    def tasks(self) -> "pd.DataFrame":
        """One row per task: its candidate, split, scores, times, status, error and warnings."""
        from gridrun.results.tables import task_table

        return task_table(Standings(self._ledger))

    def failures(self) -> "pd.DataFrame":
        """One row per cause of failure, the commonest first, with one traceback each."""
        import pandas as pd

        return pd.DataFrame(causes(self._ledger.entries()), columns=list(Cause._fields))

    def compare(self, metric: str | None = None) -> "pd.DataFrame":
        """Test each candidate against the best, by Nadeau and Bengio's corrected t-test.

        The test is two-sided, and uses the `n_common` splits that both were scored on. A small
        `p_value` says that the `difference` is unlikely to come from the choice of folds alone. It
        is not adjusted for the number of candidates.

        Parameters
        ----------
        metric : str, optional
            The metric to compare. None means the one that the search chose by.
        """
        from gridrun.results.comparison import comparison_table

        return comparison_table(self._standings(), metric)

    def predictions(self, candidate: int | None = None) -> "pd.DataFrame":
        """The out-of-fold predictions, by `row` and `split`. It needs `keep_predictions=True`.

        Parameters
        ----------
        candidate : int, optional
            An index of `table()`. None means the best candidate.
        """
        from gridrun.results.predictions import prediction_table

        return prediction_table(self._standings(), candidate)

    def pooled(self, metric: Callable[..., Any] | str, *, method: str = "predict") -> "pd.Series":
        """Score all of a candidate's out-of-fold predictions at once, instead of fold by fold.

        The result is in the order of `cv_results_`. It needs `keep_predictions=True`.

        Parameters
        ----------
        metric : callable or str
            A function `metric(y_true, y_pred)`, or a scorer, or its name, such as "roc_auc".
        method : {"predict", "predict_proba", "decision_function"}
            Whose answers a function gets as `y_pred`.
        """
        from gridrun.results.predictions import pooled_scores

        return pooled_scores(self._standings(), metric, method)

    def rescore(self, scoring: Any) -> "pd.DataFrame":
        """`table()` for other metrics, with no fit. It needs `keep_predictions=True`.

        Parameters
        ----------
        scoring : str, callable, list or dict
            As for a search. The scorers get no sample weights.
        """
        from gridrun.results.predictions import rescored_table

        return rescored_table(self._standings(), scoring)

    def plot(
        self, metric: str | None = None, *, params: str | Sequence[str] | None = None
    ) -> "Figure":
        """Draw the scores: a curve for one parameter, a heat map for two, and panels for more.

        Parameters
        ----------
        metric : str, optional
            The metric to draw. None means the one that the search chose by.
        params : str or list of str, optional
            The parameters to draw, each point being the best over the others. None means all
            that vary.
        """
        _require("matplotlib")
        from gridrun.results.landscape import survey
        from gridrun.results.plots import draw_scores, pyplot_figure

        landscape = survey(self._standings(), metric, params)
        return draw_scores(pyplot_figure(), landscape)

    def report(self, path: str | os.PathLike[str], metric: str | None = None) -> Path:
        """Write one HTML page that needs no network, and return its path.

        Parameters
        ----------
        path : path
            The file to write.
        metric : str, optional
            The metric to judge by. None means the one that the search chose by.
        """
        _require("matplotlib", "jinja2")
        from gridrun.results.report import render

        target = Path(path).expanduser()
        page = render(self._overview(metric))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(page, encoding="utf-8")
        return target

    def _standings(self) -> Standings:
        return Standings(judged(self._ledger))

    def _overview(self, metric: str | None = None) -> "Overview":
        from gridrun.results.overview import Overview

        return Overview(self._ledger, self.status, metric)

    def __repr__(self) -> str:
        return self._overview().as_text(_ROWS_AT_A_GLANCE)

    def _repr_html_(self) -> str:
        return self._overview().as_html(_ROWS_AT_A_GLANCE)


def _require(*libraries: str) -> None:
    if missing := [name for name in libraries if find_spec(name) is None]:
        raise ImportError(f"This needs {' and '.join(missing)}: pip install 'gridrun[plot]'")
