"""Search for two seconds, take the best so far, and go on later."""

from scipy.stats import loguniform
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gridrun import RandomizedSearchCV

X, y = load_breast_cancer(return_X_y=True)
model = make_pipeline(StandardScaler(), SVC())
ranges = {"svc__C": loguniform(0.01, 1000), "svc__gamma": loguniform(0.0001, 10)}
search = RandomizedSearchCV(model, ranges, n_iter=500, random_state=0, time_budget=2)

first = search.fit(X, y).run_.counts
print(f"Best so far {search.best_score_:.3f}: {first}")

second = search.fit(X, y).run_.counts
print(f"Best so far {search.best_score_:.3f}: {second}")
