"""Each rule gives scikit-learn's scores to the bit, and its warnings and errors.

GRIDRUN_TEST_SEEDS=200 tries that many seeds for each row.
"""

import os
import re
import warnings
import zlib
from collections import Counter

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.base import clone

import gridrun
from gridrun.sharing import work
from gridrun.sharing.registry import RULES
from gridrun.sharing.routes import PREFIX
from tests.sharing import cases_others, cases_trees

CASES = [*cases_trees.CASES, *cases_others.CASES]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.rule}-{case.label}")


@pytest.fixture
def fired(monkeypatch):
    """By rule, the tasks that it served to their end, without starting again unshared."""
    counts, pending = Counter(), []

    def noting(name, function):
        def noted(*args):
            result = function(*args)
            if result is not None:
                pending.append(name)
            return result

        return noted

    def run(trip, original=work._Trip.run):
        pending.clear()
        outcome = original(trip)
        counts.update(pending)
        # A task with earlier steps that fitted none of them was served by the prefix rule.
        counts[PREFIX] += len(trip._route) > 1 and "advanced" not in pending
        return outcome

    for rule in RULES:
        monkeypatch.setattr(rule, "fit", noting(rule.name, rule.fit))
    monkeypatch.setattr(work._Trip, "_advance", noting("advanced", work._Trip._advance))
    monkeypatch.setattr(work._Trip, "run", run)
    return counts


def draws(case, share=1.0):
    count = int(os.environ.get("GRIDRUN_TEST_SEEDS", case.seeds))
    for seed in range(max(1, int(count * share))):
        yield seed, case.draw(np.random.default_rng([seed, zlib.crc32(case.label.encode())]))


def gist(message):
    """A message without its tracebacks, whose frames differ."""
    text = re.sub(r"\[\d\d:\d\d:\d\d\]", "", str(message))  # XGBoost tells the time
    if "Traceback" not in text:
        return text
    errors = re.findall(r"^[\w.]+(?:Error|Exception|Warning): .*", text, re.MULTILINE)
    return text.strip().splitlines()[0], *sorted(set(errors))


def outcome(cls, search, **options):
    """The split scores as bytes, or the error; and the warnings."""
    model = cls(clone(search.estimator), search.grid, refit=False, **search.options, **options)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            results = model.fit(search.X, search.y, **search.fit_params).cv_results_
            scores = {
                name: [float(score).hex() for score in column]
                for name, column in results.items()
                if name.startswith("split")
            }
        except Exception as error:
            scores = {"error": (type(error), gist(error))}
    return scores, {(each.category, gist(each.message)) for each in caught}


def unseeded(search):
    names = [name for name in search.estimator.get_params() if name.endswith("random_state")]
    search.estimator.set_params(**dict.fromkeys(names))
    return bool(names)


def test_every_rule_has_a_row():
    assert {case.rule for case in CASES} == {PREFIX, *(rule.name for rule in RULES)}


@each_case
def test_scores_and_warnings_are_scikit_learns(case, fired):
    for seed, search in draws(case):
        scores, warned = outcome(gridrun.GridSearchCV, search, n_jobs=1, cache=False)
        expected, expected_warnings = outcome(model_selection.GridSearchCV, search)
        assert scores == expected, f"seed {seed}: {search.estimator} {search.grid}"
        assert warned == expected_warnings, f"seed {seed}: {search.estimator} {search.grid}"
    assert fired[case.rule]


@each_case
def test_sharing_changes_no_unseeded_score(case):
    for seed, search in draws(case, share=0.25):
        if not unseeded(search):
            continue
        outcomes = []
        for share in (True, False):
            np.random.seed(seed)
            outcomes.append(
                outcome(gridrun.GridSearchCV, search, n_jobs=1, cache=False, share=share)
            )
        assert outcomes[0] == outcomes[1], f"seed {seed}: {search.estimator} {search.grid}"
