"""Stop fitting the candidates that a few folds already show to be worse."""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gridrun import RaceSearchCV

X, y = load_wine(return_X_y=True)
model = make_pipeline(StandardScaler(), SVC())
grid = {"svc__C": np.logspace(-2, 3, 6), "svc__gamma": np.logspace(-4, 1, 6)}

search = RaceSearchCV(model, grid, random_state=0).fit(X, y)

full_grid = len(search.cv_results_["params"]) * search.n_splits_
print(f"{search.best_params_} scores {search.best_score_:.3f}")
print(f"The race took {search.run_.counts.total} fits of the full grid's {full_grid}")
