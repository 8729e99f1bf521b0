"""The base of every search: scikit-learn's, with its loop replaced by the evaluator."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from inspect import signature
from typing import Any, ClassVar, Self

from sklearn.base import _fit_context, clone, is_classifier
from sklearn.metrics._scorer import _MultimetricScorer
from sklearn.model_selection import check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import indexable
from sklearn.utils.validation import _check_method_params, _num_samples

from gridrun.api.calls import budget_spent
from gridrun.api.evaluator import Evaluation, Evaluator, Question
from gridrun.api.preview import Preview, preview
from gridrun.api.rounds import OutOfTime, Previewed, Rounds, Scope
from gridrun.config import OPTION_NAMES, Options, resolve
from gridrun.engine.watch import current_watch
from gridrun.fitting.candidates import Blueprint
from gridrun.fitting.data import Data
from gridrun.fitting.plain import metadata, pinned
from gridrun.fitting.templates import build_as_sklearn_does
from gridrun.results.run import Run
from gridrun.sharing.spare_cores import spare_cores


class Search(BaseSearchCV):
    """Subclasses propose candidates, in scikit-learn's `_run_search` or else in `_search`."""

    _unkeyed = (*OPTION_NAMES, "n_jobs", "pre_dispatch", "verbose")  # they change no result
    _has_rounds: ClassVar[bool] = True  # later candidates depend on earlier scores
    cv: Any
    run_: Run

    @_fit_context(prefer_skip_nested_validation=False)  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search, as scikit-learn's `fit` does, computing only what is not stored."""
        evaluation, scope = self._prepare(X, y, params)
        news = {"estimator": self, "X": scope.X, "y": scope.y}
        news["metadata"] = metadata(params.get("sample_weight"))
        root = self._root_context()
        if root:
            root.call_on_fit_task_begin(**news)
        with Evaluator(evaluation) as evaluator:
            rounds = self._rounds(evaluator, scope)
            with suppress(OutOfTime):
                self._search(rounds, root)
            if rounds.unfinished:
                warnings.warn(
                    f"{budget_spent(rounds.unfinished, 'candidate')} The best is chosen among the "
                    "finished ones. Call fit again to go on.",
                    stacklevel=3,
                )
            self._choose(rounds)
            evaluator.session.best = int(self.best_index_) if self._chooses() else None
            evaluator.session.dismiss_workers()
            if self.refit:
                self._refit(evaluator, root, news)
        scorer = evaluation.question.scorer
        self.scorer_ = scorer._scorers if isinstance(scorer, _MultimetricScorer) else scorer
        self.cv_results_ = rounds.results
        self.run_ = evaluator.run
        if root:
            root.call_on_fit_task_end(**news)
        return self

    def plan(self, X: Any, y: Any = None, **params: Any) -> Preview:
        """Print what `fit` would do with the same arguments, and fit nothing.

        It says how many tasks there are and how many are stored, which rules will share what, and
        what has changed since the last similar run. A search that proposes in rounds shows its
        first.
        """
        search = clone(self)
        vars(search).pop("_skl_callbacks", None)
        search._validate_params()
        evaluation, scope = search._prepare(X, y, params, dry=True)
        with Evaluator(evaluation) as evaluator:
            try:
                search._search(search._rounds(evaluator, scope), search._root_context())
            except Previewed as reached:
                found = preview(evaluator, reached.proposal, self._has_rounds)
        print(found)
        return found

    def __sklearn_clone__(self) -> Any:
        self._keep_one_shot_cv()
        return super().__sklearn_clone__()

    def __getstate__(self) -> Any:
        self._keep_one_shot_cv()
        return super().__getstate__()

    def _keep_one_shot_cv(self) -> None:
        """A generator of folds could be neither copied nor used twice."""
        if isinstance(self.cv, Iterator):
            self.cv = list(self.cv)

    def _take_options(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Keep the options among a constructor's `locals()`, and return its other parameters."""
        self.__dict__.update({name: arguments[name] for name in OPTION_NAMES})
        taken = {"self", "__class__", *OPTION_NAMES}
        return {name: value for name, value in arguments.items() if name not in taken}

    def _options(self, **overrides: Any) -> Options:
        given = {name: value for name, value in overrides.items() if value is not None}
        return resolve(**{name: getattr(self, name) for name in OPTION_NAMES} | given)

    def _prepare(
        self, X: Any, y: Any, params: dict[str, Any], dry: bool = False
    ) -> tuple[Evaluation, Scope]:
        self._keep_one_shot_cv()
        scorer, _ = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(_check_method_params(X, params=params))
        split_params = dict(routed.splitter.split)
        settings = self.get_params(deep=False)
        proposer = {
            name: settings[name] for name in settings.keys() - {"estimator", *self._unkeyed}
        }
        evaluation = Evaluation(
            kind=type(self).__name__,
            estimator=self.estimator,
            data=Data(X, y, dict(routed.estimator.fit)),
            question=Question(
                scorer, dict(routed.scorer.score), self.error_score, bool(self.return_train_score)
            ),
            proposer=[sorted(proposer.items()), split_params],
            options=self._options(),
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            lead=self._lead(),
            dry=dry,
        )
        return evaluation, Scope(X, y, split_params)

    def _lead(self) -> str | None:
        """The metric that `refit` names, where there may be several."""
        if self.scoring is None or isinstance(self.scoring, str):
            return None
        return self.refit if isinstance(self.refit, str) else getattr(self.refit, "metric", None)

    def _root_context(self) -> Any:
        """Where callbacks hang, from scikit-learn 1.9 on."""
        if not hasattr(self, "_init_callback_context"):
            return None
        return self._init_callback_context(max_subtasks=1 + (self.refit is not False))

    def _rounds(self, evaluator: Evaluator, scope: Scope) -> Rounds:
        self._checked_cv_orig = self._splitter(scope.y)
        self._check_scope(scope)
        self.n_splits_ = self._checked_cv_orig.get_n_splits(scope.X, scope.y, **scope.split_params)
        self._check_size()
        return Rounds(self, evaluator, scope)

    def _splitter(self, y: Any) -> Any:
        return check_cv(self.cv, y, classifier=is_classifier(self.estimator))

    def _check_scope(self, scope: Scope) -> None:
        """Called once the splitter is known."""

    def _check_size(self) -> None:
        """Called once the number of folds is known."""

    def _search(self, rounds: Rounds, root: Any) -> None:
        self._propose(rounds.evaluate, root)

    def _propose(self, evaluate: Callable[..., Any], root: Any) -> None:
        if "callback_ctx" in signature(self._run_search).parameters:
            self._run_search(evaluate, callback_ctx=root)
        else:
            self._run_search(evaluate)

    @contextmanager
    def _open_ended(self, root: Any) -> Iterator[Any]:
        """The callback context of a search that cannot count its rounds beforehand."""
        context = root and root.subcontext(task_name="search", max_subtasks=None)
        if context:
            context.call_on_fit_task_begin(estimator=self)
        yield context
        if context:
            context.call_on_fit_task_end(estimator=self)

    def _guiding_metric(self) -> str | None:
        """Which of several metrics steers the search."""
        if self._lead() is None and isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(
                f"With several metrics, {type(self).__name__} needs `refit` to name the one that "
                f"steers the search. The choices are {list(self.scoring)}."
            )
        return self._lead()

    def _guide(self, task: dict[str, Any]) -> float:
        scores = task["test_scores"]
        if isinstance(scores, dict) and self._lead() not in scores:
            raise ValueError(f"`refit` must name the metric that steers, one of {list(scores)}.")
        return float(scores[self._lead()] if isinstance(scores, dict) else scores)

    def _chooses(self) -> bool:
        return bool(self.refit or not self.multimetric_)

    def _choose(self, rounds: Rounds) -> None:
        results, scores = rounds.results, rounds.tasks[0]["test_scores"]
        self.multimetric_ = isinstance(scores, dict)
        if self.multimetric_:
            self._check_refit_for_multimetric(scores)
        if self._chooses():
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = self._select_best_index(self.refit, metric, results)
            self.best_params_ = results["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]

    def _refit(self, evaluator: Evaluator, root: Any, news: dict[str, Any]) -> None:
        best = build_as_sklearn_does(evaluator.templates.base, self.best_params_)
        self.best_estimator_ = best
        context = root and root.subcontext(task_name="refit-with-best-params")
        with context.propagate_callback_context(best) if context else nullcontext():
            if context:
                context.call_on_fit_task_begin(**news)
            started = time.perf_counter()
            _fit_on_all_rows(best, evaluator.evaluation.data, evaluator.session.cores)
            self.refit_time_ = time.perf_counter() - started
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_
        if context:
            context.call_on_fit_task_end(**news)


def _fit_on_all_rows(estimator: Any, data: Data, cores: int) -> None:
    rows, blueprint, enclosing = (
        _num_samples(data.X),
        Blueprint(estimator, None),
        current_watch.get(),
    )
    # Within another call's task, a seed that is drawn and not used would make that task random.
    pins = enclosing and pinned(
        estimator, blueprint, enclosing, None if blueprint.resamples else rows
    )
    with pins or nullcontext(), spare_cores(estimator, rows, cores):
        estimator.fit(*((data.X,) if data.y is None else (data.X, data.y)), **data.fit_params)
