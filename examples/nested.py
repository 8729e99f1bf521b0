"""Estimate how well a whole search does on new rows, by nested cross-validation."""

from sklearn.datasets import load_iris
from sklearn.svm import SVC

from gridrun import GridSearchCV, cross_val_score, nested_cv

X, y = load_iris(return_X_y=True)
values = [0.001, 0.01, 0.1, 1, 10, 100]
search = GridSearchCV(SVC(), {"C": values, "gamma": values}, cv=5)

scores = cross_val_score(search, X, y, cv=5)
print(f"Mean accuracy {scores.mean():.3f}")

# The same scores, and each outer fold's winner too.
nested = nested_cv(search, X, y, cv=5)
print(nested.table())
