"""The rows of the exactness test for the rules that are not about trees."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import feature_selection as selection
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC, NuSVR

from tests.sharing.drawing import (
    TRAITS,
    Case,
    Search,
    draw_data,
    draw_options,
    draw_search,
    pick,
    some,
)

UNWEIGHTED = tuple(trait for trait in TRAITS if trait != "weights")
ONE_TARGET = tuple(trait for trait in UNWEIGHTED if trait != "targets")


def kernels(rng):
    model = pick(rng, SVC(), SVC(break_ties=True), NuSVC(), SVR(), SVR(max_iter=40), NuSVR())
    grid = {
        "kernel": some(rng, 2, "rbf", "rbf", "linear", "poly", "sigmoid"),
        "gamma": some(rng, 2, "scale", "auto", 0.03, np.float32(0.7), 0, -1),
        "degree": some(rng, pick(rng, 1, 2), 0, 2, 3, 5),
        "coef0": [pick(rng, 0, 0.4)],
    }
    grid |= {"nu": [0.1, 0.3, 0.4, 0.5]} if type(model) is NuSVC else {"C": [0.01, 0.3, 1, 5]}
    if is_classifier(model):
        model.set_params(class_weight=pick(rng, None, "balanced"))
    search = draw_search(rng, model, grid, columns=pick(rng, 3, 40), rows=150, chance=0.15)
    if is_classifier(model) and rng.random() < 0.7:
        search.options["scoring"] = pick(rng, "accuracy", "roc_auc")
    return search


def neighbors(rng):
    model = pick(rng, KNeighborsClassifier, KNeighborsRegressor)(
        algorithm=pick(rng, "auto", "auto", "kd_tree", "ball_tree", "brute"),
        leaf_size=pick(rng, 2, 30),
    )
    grid = {
        "n_neighbors": some(rng, pick(rng, 2, 5), 1, 2, 3, 4, 5, 6, 7, 10, 21, 40, 70, 0),
        "weights": ["uniform", "distance"],
        **pick(rng, {"p": [1, 2]}, {"p": [3]}, {"metric": ["chebyshev", "cosine", "l2"]}),
    }
    shape = {"rows": pick(rng, 90, 220), "columns": pick(rng, 3, 3, 17)}
    search = draw_search(rng, model, grid, UNWEIGHTED, **shape)
    if is_classifier(model) and rng.random() < 0.4:
        search.options["scoring"] = "matthews_corrcoef"
    if rng.random() < 0.3 and hasattr(search.X, "round"):
        search.X = (search.X * 3).round() / 10  # ties that only rounding tells apart
    return search


def gram(rng):
    grid = {"alpha": some(rng, 4, 0, 1e-14, 0.1, 1, np.float32(0.3), np.float64(7.1), -1)}
    grid["fit_intercept"] = [True, False]
    search = draw_search(rng, Ridge(), grid, columns=pick(rng, 3, 12, 12, 30, 40), chance=0.15)
    if type(search.X) is np.ndarray and rng.random() < 0.3:
        search.X[:, 1] = search.X[:, 0]
    return search


def _before_a_model(rng, step, grid, **shape):
    X, y, _ = draw_data(rng, True, ONE_TARGET, chance=0.15, **shape)
    pipeline = Pipeline([("step", step), ("model", LogisticRegression())])
    grid = {f"step__{name}": values for name, values in grid.items()}
    return Search(pipeline, grid, X, y, options=draw_options(rng, True))


def components(rng):
    solver = pick(rng, "auto", "auto", "full", "covariance_eigh")
    grid = {"n_components": some(rng, 4, 0, 1, 2, 4, 0.5, 0.95, None, 99), "whiten": [False, True]}
    shape = {"rows": pick(rng, 40, 140), "columns": pick(rng, 5, 30)}
    return _before_a_model(rng, PCA(svd_solver=solver, random_state=0), grid, **shape)


def _spread(X, y):
    return X.std(axis=0)


def _doubling(X, y):
    X *= 2
    return X.std(axis=0)


def feature_scores(rng):
    information = partial(selection.mutual_info_classif, random_state=0)
    score = pick(rng, *[selection.f_classif] * 2, selection.chi2, information, _spread, _doubling)
    selector, grid = pick(
        rng,
        (selection.SelectKBest, {"k": [1, 3, "all", 9]}),
        (selection.SelectPercentile, {"percentile": [0, 30, 70]}),
        (selection.SelectFdr, {"alpha": [0.01, 0.5]}),
    )
    return _before_a_model(rng, selector(score), grid)


def _documents(rng, rows=50):
    y = rng.integers(2, size=rows)
    words = ["the", "and", "Café", "cafe", *(f"w{each}" for each in range(70))]
    drawn = (rng.zipf(1.25, rng.integers(14)) + 3 * label for label in y)
    return [" ".join(words[each % len(words)] for each in row) for row in drawn], y


def _split(document):
    return document.split()


def text(rng):
    X, y = _documents(rng)
    vectorizer = pick(rng, CountVectorizer, TfidfVectorizer)()
    axes = {
        "ngram_range": [(1, 1), (1, 2), (2, 3)],
        "min_df": [1, 2, 0.1, 45],
        "max_df": [1.0, 0.3, 6],
        "max_features": [None, 4, 15, 40],
        "binary": [False, True],
        "dtype": [np.float32, np.float64, np.int32],
        "stop_words": [None, "english", ["The", "w1"]],
        "analyzer": ["word", "char_wb", _split],
        "tokenizer": [None, _split],
        "strip_accents": [None, "ascii"],
    }
    if type(vectorizer) is TfidfVectorizer:
        axes |= {"norm": ["l1", None], "use_idf": [True, False], "sublinear_tf": [True, False]}
    names = {"max_features", *some(rng, 2, *axes)}
    grid = {f"text__{name}": some(rng, 2, *axes[name]) for name in sorted(names)}
    if rng.random() < 0.15:
        X[3] = pick(rng, np.nan, b"w1 w2")
    X = pick(rng, list, pd.Series, partial(np.array, dtype=object))(X)
    later = pick(rng, [], [("weigh", TfidfTransformer())])
    model = pick(rng, LogisticRegression(), MultinomialNB())
    pipeline = Pipeline([("text", vectorizer), *later, ("model", model)])
    return Search(pipeline, grid, X, y, options=draw_options(rng, True))


def columns(rng):
    notes, y = _documents(rng)
    X = pd.DataFrame(rng.normal(size=(len(y), 3)) + y[:, None], columns=["a", "b", "c"])
    X = X.assign(kind=rng.choice(list("pqrstu"), len(y)), notes=notes)
    X.loc[rng.integers(len(y), size=pick(rng, 0, 1, 9)), "a"] = np.nan
    encoder = pick(
        rng,
        OneHotEncoder(handle_unknown=pick(rng, "error", "ignore"), sparse_output=False),
        OneHotEncoder(handle_unknown="ignore"),
        make_pipeline(OneHotEncoder(handle_unknown="ignore"), GaussianRandomProjection(2)),
        TargetEncoder(cv=2),
    )
    encoder.set_params(**{name: 0 for name in encoder.get_params() if "random_state" in name})
    numbers = pick(rng, ["a", "b"], make_column_selector(dtype_include="number"))
    branches = [
        ("numbers", Pipeline([("fill", SimpleImputer()), ("scale", StandardScaler())]), numbers),
        ("kinds", encoder, ["kind"]),
    ]
    grid = {"numbers__fill__strategy": ["mean", "median"]}
    grid |= pick(rng, {}, {"numbers__scale": [MinMaxScaler(), "passthrough"]})
    with_text = rng.random() < 0.6
    if with_text:
        counted = Pipeline([("count", CountVectorizer()), ("weigh", TfidfTransformer())])
        branch, path = pick(rng, (TfidfVectorizer(), "notes"), (counted, "notes__count"))
        branches.append(("notes", branch, "notes"))
        grid[f"{path}__min_df"] = [1, 3]
    weights = pick(rng, None, {"kinds": 0.3})
    prepare = ColumnTransformer(branches, transformer_weights=weights)
    if not with_text:
        X = X.drop(columns="notes")
        prepare.set_params(remainder="passthrough").set_output(transform=pick(rng, None, "pandas"))
    pipeline = Pipeline([("step", prepare), ("model", LogisticRegression())])
    grid = {f"step__{name}": values for name, values in grid.items()}
    return Search(pipeline, grid, X, y, options=draw_options(rng, True))


def union(rng):
    opening = pick(
        rng,
        GaussianRandomProjection(3, random_state=1),
        SimpleImputer(),
        FeatureUnion([("scale", StandardScaler()), ("pca", PCA(2))]),
    )
    branches = [
        ("project", GaussianRandomProjection(2, random_state=0)),
        ("pca", PCA(random_state=0)),
        ("best", selection.SelectKBest()),
        ("chain", make_pipeline(opening, PCA(random_state=0))),
        ("other", pick(rng, "drop", "passthrough", StandardScaler())),
    ]
    axes = ["pca__n_components", "best__k", "project__n_components", "chain__pca__n_components"]
    grid = {name: [1, 2] for name in some(rng, pick(rng, 1, 3), *axes)}
    return _before_a_model(rng, FeatureUnion(some(rng, 5, *branches)), grid)


def repeats(rng):
    """Imputers that may agree, before models whose limit on iterations may go unreached."""
    solver = pick(rng, "lbfgs", "liblinear", "saga", "newton-cholesky")
    model = pick(
        rng,
        LogisticRegression(solver=solver, random_state=0),
        LinearSVC(dual=pick(rng, True, False), random_state=0),
        SGDClassifier(loss="log_loss", random_state=0),
        Lasso(0.01),
    )
    X, y, params = draw_data(rng, is_classifier(model), chance=0.15)
    pipeline = Pipeline([("fill", SimpleImputer()), ("model", model)])
    limits = some(rng, 5, 1, 3, 4, 5, 6, 7, 8, 9, 10, 12, 100, 1000, -1)
    grid = {"fill__strategy": ["mean", "median"], "model__max_iter": limits}
    params = {f"model__{name}": value for name, value in params.items()}
    return Search(pipeline, grid, X, y, params, draw_options(rng, is_classifier(model)))


CASES = [
    Case("kernels", "machines", kernels),
    Case("neighbors", "queries", neighbors, seeds=8),
    Case("gram", "ridge", gram),
    Case("components", "pca", components),
    Case("feature scores", "selectors", feature_scores),
    Case("text", "vectorizers", text),
    Case("branches", "columns", columns),
    Case("branches", "union", union),
    Case("prefix", "repeats", repeats),
]
