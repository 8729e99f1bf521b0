"""Comparing gridrun's results with scikit-learn's."""

import numpy as np
from numpy.testing import assert_array_equal
from sklearn import model_selection
from sklearn.experimental import enable_halving_search_cv  # noqa: F401

import gridrun


def twin(name):
    return getattr(model_selection, name)


def assert_same(ours, theirs):
    """Equal to the last bit, apart from times."""
    if hasattr(theirs, "cv_results_"):
        assert_same(ours.cv_results_, theirs.cv_results_)
        for name in ("best_index_", "best_score_", "n_splits_", "multimetric_"):
            assert_same(getattr(ours, name, "absent"), getattr(theirs, name, "absent"))
    elif isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        for name in theirs:
            if not name.endswith("_time") and not name.startswith("param"):
                assert_same(ours[name], theirs[name])
    elif isinstance(theirs, tuple | list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert_array_equal(np.asarray(ours), np.asarray(theirs), strict=True)


def check_search(estimator, grid, X, y=None, fit=None, name="GridSearchCV", **settings):
    """Fit both searches, compare them, and return gridrun's."""
    ours = getattr(gridrun, name)(estimator, grid, **settings).fit(X, y, **fit or {})
    shared = {k: v for k, v in settings.items() if k not in (*gridrun.get_config(), "n_jobs")}
    assert_same(ours, twin(name)(estimator, grid, **shared).fit(X, y, **fit or {}))
    return ours
