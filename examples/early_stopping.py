"""Let a booster choose its number of rounds on rows cut from each training fold."""

from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor

from gridrun import EarlyStopping, GridSearchCV

X, y = load_diabetes(return_X_y=True)
booster = HistGradientBoostingRegressor(max_iter=1000, max_depth=3, random_state=0)
model = EarlyStopping(booster, validation_fraction=0.2, rounds=10, random_state=0)

search = GridSearchCV(model, {"estimator__learning_rate": [0.03, 0.1, 0.3]}).fit(X, y)

print(f"{search.best_params_} scores {search.best_score_:.3f}")
print(f"Its best round was {search.best_estimator_.best_iteration_} of 1000")
