"""Racing, Bayesian search and time budgets."""

from functools import partial
from statistics import fmean, geometric_mean
from typing import Any

from scipy.stats import sem
from sklearn.base import clone

from benchmarks.problems import PROBLEMS, Problem
from benchmarks.rows import GRIDRUN, SKLEARN, Figures, Row, Section, Setting, Work, scores_of
from benchmarks.searches import public_name

SEEDS = range(10)
TRIALS = 30
BUDGET_SECONDS = 10
FULL_GRID, HALVING, OPTUNA = "full grid", "HalvingGridSearchCV", "Optuna"


def prepare_race(problem: Problem, setting: Setting, seed: int = 0, racer: str = "") -> Work:
    X, y = problem.data()
    racer = racer or setting.contender
    if racer == HALVING:
        # Its own choice of the first round's rows is more than the smaller data sets have.
        rows = max(50, len(y) // 9)
        make = partial(public_name(SKLEARN, HALVING), min_resources=rows, random_state=seed)
    else:
        make = public_name(GRIDRUN, "GridSearchCV" if racer == FULL_GRID else "RaceSearchCV")
    folds = problem.folds(10, 3, seed)
    search = make(problem.estimator, problem.grid(), cv=folds, n_jobs=setting.n_jobs)
    return partial(search.fit, X, y)


def prepare_races(problem: Problem, setting: Setting) -> Work:
    pairs = [
        [prepare_race(problem, setting, seed, racer) for racer in (GRIDRUN, FULL_GRID)]
        for seed in SEEDS
    ]
    return lambda: [(race(), full()) for race, full in pairs]


def won_within_one_standard_error(race: Any, full: Any) -> bool:
    scores = scores_of(full)
    best = scores[full.best_index_]
    winner = scores[full.cv_results_["params"].index(race.best_params_)]
    return bool(winner.mean() >= best.mean() - sem(best))


def judge_races(pairs: list[tuple[Any, Any]]) -> Figures:
    savings = [full.run_.counts.total / race.run_.counts.total for race, full in pairs]
    good = [won_within_one_standard_error(race, full) for race, full in pairs]
    return {"fewer fits": geometric_mean(savings), "winners within 1 s.e., %": 100 * fmean(good)}


def prepare_bayes(problem: Problem, setting: Setting) -> Work:
    X, y = problem.data()
    make = partial(
        public_name(GRIDRUN, "BayesSearchCV"),
        problem.estimator,
        problem.distributions(),
        n_iter=TRIALS,
        refit=False,
        n_jobs=setting.n_jobs,
    )
    searches = [make(cv=problem.folds(5, 1, seed), random_state=seed) for seed in SEEDS]
    return lambda: [search.fit(X, y).best_score_ for search in searches]


def prepare_optuna(problem: Problem, setting: Setting) -> Work:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    if setting.contender == GRIDRUN:  # Both have Optuna imported before the clock starts.
        return prepare_bayes(problem, setting)
    X, y = problem.data()
    cross_val_score = public_name(SKLEARN, "cross_val_score")

    def objective(folds: Any, trial: Any) -> float:
        model = clone(problem.estimator).set_params(**problem.suggest(trial))
        return float(cross_val_score(model, X, y, cv=folds, n_jobs=setting.n_jobs).mean())

    def best_score(seed: int) -> float:
        sampler = optuna.samplers.TPESampler(seed=seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.optimize(partial(objective, problem.folds(5, 1, seed)), n_trials=TRIALS)
        return study.best_value

    return lambda: [best_score(seed) for seed in SEEDS]


def prepare_budget(problem: Problem, setting: Setting) -> Work:
    search = public_name(GRIDRUN, "RandomizedSearchCV")(
        problem.estimator,
        problem.distributions(),
        n_iter=3000,
        cv=problem.folds(10, 10, seed=0),
        random_state=0,
        n_jobs=setting.n_jobs,
        time_budget=BUDGET_SECONDS,
    )
    return partial(search.fit, *problem.data())


def judge_budget(search: Any) -> Figures:
    return {"refit, s": search.refit_time_, "computed": search.run_.counts.computed}


def problem_rows(prepare: Any, *contenders: str, suffix: str = "", **fields: Any) -> list[Row]:
    everyone = (GRIDRUN, *contenders)
    return [
        Row(problem.name + suffix, partial(prepare, problem), everyone, scores=None, **fields)
        for problem in PROBLEMS
    ]


RACE = Section(
    "race",
    "100 candidates × 30 resamples. `RaceSearchCV` beside gridrun's full grid and scikit-learn's "
    "halving; then ten seeds of the folds, each raced and then searched in full.",
    problem_rows(prepare_race, FULL_GRID, HALVING)
    + problem_rows(prepare_races, suffix="-seeds", figures=judge_races, once=True),
    means=("fewer fits",),
)
BAYES = Section(
    "bayes",
    f"Ten seeds of {TRIALS} trials on five folds. Optuna's TPE calls `cross_val_score` with the "
    "same `n_jobs`.",
    problem_rows(prepare_optuna, OPTUNA, figures=lambda best: {"mean best score": fmean(best)}),
    means=("speed-up",),
)
BUDGET = Section(
    "budget",
    f"A random search of 300,000 tasks with `time_budget={BUDGET_SECONDS}`.",
    problem_rows(prepare_budget, figures=judge_budget),
)
