"""Bayesian search: Optuna's TPE proposes, and the evaluator evaluates."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from gridrun.api.evaluator import Proposal
from gridrun.api.rounds import Rounds, out_of_time_error
from gridrun.api.search import Search
from gridrun.config import Cache, ProgressMode
from gridrun.engine.batch import refuse_if_too_large
from gridrun.engine.session import Ticket

_TAIL = 1e-9  # of probability, left out so that an unbounded distribution gives finite values
_SHORTEST_SCALE = 4  # fewer numbers than this are treated as unordered choices


class BayesSearchCV(Search):
    """A search whose candidates Optuna's TPE proposes from the scores so far.

    It needs the extra `bayes`. Proposals depend on neither timing nor `n_jobs`. With a seed, a
    rerun or a resumed run proposes the same candidates and so replays them, and a larger `n_iter`
    goes on from there. The other parameters and attributes are `RandomizedSearchCV`'s.

    Parameters
    ----------
    param_distributions
        A dict, or a list of dicts, of lists, scipy distributions or Optuna distributions.
    n_iter
        How many candidates to try.
    lag
        Proposal `i` sees the scores up to trial `i - lag`, so `lag` trials run at once. Raise it
        where `lag` times the number of folds is less than the number of cores.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Search._parameter_constraints,
        "param_distributions": [dict, list],
        "n_iter": [Interval(Integral, 1, None, closed="left")],
        "lag": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 50,
        lag: int = 2,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        cache: Cache | None = None,
        share: bool | None = None,
        timeout: float | None = None,
        time_budget: float | None = None,
        progress: ProgressMode | None = None,
        keep_predictions: bool | None = None,
    ) -> None:
        self.__dict__.update(self._take_options(locals()))

    def _check_size(self) -> None:
        self._guiding_metric()
        refuse_if_too_large(self.n_iter * self.n_splits_, "Lower n_iter.")

    def _search(self, rounds: Rounds, root: Any) -> None:
        with self._open_ended(root) as context:
            self._optimise(rounds, context)

    def _optimise(self, rounds: Rounds, context: Any) -> None:
        session = rounds.evaluator.session
        seed = session.draw.propose(lambda: check_random_state(self.random_state).randint(2**31))
        proposer = _Proposer(self.param_distributions, seed)
        examples = proposer.examples()
        rounds.check_rule(examples)
        for params in examples:
            rounds.evaluator.templates.configure(params)  # an unknown name fails before any work
        folds = rounds.folds()
        rounds.announce(self.n_iter)
        running: deque[tuple[Any, Ticket]] = deque()
        for number in range(self.n_iter + self.lag):
            if number >= self.lag:
                trial, ticket = running.popleft()
                if not (tasks := rounds.collect(ticket, settle=False)):
                    rounds.unfinished = self.n_iter - len(rounds.params)
                    break
                proposer.tell(trial, float(np.mean([self._guide(task) for task in tasks])))
            if number < self.n_iter:
                trial, params = proposer.ask()
                proposal = Proposal([params], folds, one_by_one=True)
                running.append((trial, rounds.submit(proposal, context)))
        if not rounds.tasks:
            raise out_of_time_error(rounds.evaluator)
        rounds.settle(rounds.tasks)
        rounds.reduce()


class _Proposer:
    def __init__(self, spaces: Any, seed: int) -> None:
        try:
            import optuna
        except ImportError as error:
            raise ImportError(
                "BayesSearchCV needs Optuna. Install it with: pip install 'gridrun[bayes]'"
            ) from error
        self._optuna = optuna
        self._spaces = [spaces] if isinstance(spaces, Mapping) else spaces
        if not self._spaces or not all(isinstance(space, Mapping) for space in self._spaces):
            raise TypeError(f"param_distributions must be a dict or a list of dicts: {spaces!r}")
        with self._quiet():
            sampler = optuna.samplers.TPESampler(seed=seed)
            self._study = optuna.create_study(direction="maximize", sampler=sampler)

    def examples(self) -> list[dict[str, Any]]:
        """A candidate of each space, which the search does not see."""
        with self._quiet():
            study = self._optuna.create_study(sampler=self._optuna.samplers.RandomSampler(0))
            return [self._candidate(study.ask(), number) for number in range(len(self._spaces))]

    def ask(self) -> tuple[Any, dict[str, Any]]:
        trial, spaces = self._study.ask(), list(range(len(self._spaces)))
        number = trial.suggest_categorical("space", spaces) if len(spaces) > 1 else 0
        return trial, self._candidate(trial, number)

    def tell(self, trial: Any, score: float) -> None:
        with self._quiet():
            if np.isfinite(score):
                self._study.tell(trial, score)
            else:  # TPE keeps away from pruned trials, and would ignore failed ones
                self._study.tell(trial, state=self._optuna.trial.TrialState.PRUNED)

    def _candidate(self, trial: Any, number: int) -> dict[str, Any]:
        space = self._spaces[number]
        return {
            name: self._suggest(trial, f"{number} {name}", space[name]) for name in sorted(space)
        }

    def _suggest(self, trial: Any, name: str, values: Any) -> Any:
        kinds = self._optuna.distributions
        if isinstance(values, kinds.FloatDistribution | kinds.IntDistribution):
            is_whole = isinstance(values, kinds.IntDistribution)
            suggest = trial.suggest_int if is_whole else trial.suggest_float
            return suggest(name, values.low, values.high, step=values.step, log=values.log)
        if isinstance(values, kinds.CategoricalDistribution):
            return trial.suggest_categorical(name, values.choices)
        if hasattr(values, "ppf"):  # its quantiles are uniform, whatever its shape
            value = values.ppf(trial.suggest_float(name, _TAIL, 1 - _TAIL))
            return int(value) if hasattr(values, "pmf") else float(value)
        if (
            isinstance(values, str)
            or not isinstance(values, Sequence | np.ndarray)
            or not len(values)
        ):
            raise TypeError(
                f"The values of {name.partition(' ')[2]!r} must be a non-empty list, a scipy "
                f"distribution or an Optuna distribution. Got {values!r} instead."
            )
        if len(values) >= _SHORTEST_SCALE and all(isinstance(value, Real) for value in values):
            return sorted(values)[trial.suggest_int(name, 0, len(values) - 1)]
        return values[trial.suggest_categorical(name, list(range(len(values))))]

    @contextmanager
    def _quiet(self) -> Iterator[None]:
        logging = self._optuna.logging
        verbosity = logging.get_verbosity()
        logging.set_verbosity(logging.WARNING)
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
