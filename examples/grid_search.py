"""Tune an SVM: on one hold-out split, on a validation part, and by cross-validation."""

from sklearn.datasets import load_iris
from sklearn.model_selection import ShuffleSplit, train_test_split
from sklearn.svm import SVC

from gridrun import GridSearchCV

X, y = load_iris(return_X_y=True)
values = [0.001, 0.01, 0.1, 1, 10, 100]
grid = {"C": values, "gamma": values}

# The same rows choose the winner and score it, so this figure is optimistic.
one_split = ShuffleSplit(1, test_size=0.25, random_state=0)
hold_out = GridSearchCV(SVC(), grid, cv=one_split).fit(X, y)
print(f"One hold-out split: {hold_out.best_score_:.3f}")

# Better: set test rows aside, and choose on a validation part of the rest.
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
validated = GridSearchCV(SVC(), grid, cv=one_split).fit(X_train, y_train)
print(f"Validation part: {validated.best_score_:.3f}, test {validated.score(X_test, y_test):.3f}")

# Best: let every training row take a turn at validating.
search = GridSearchCV(SVC(), grid, cv=5).fit(X_train, y_train)
print(f"Five folds: {search.best_score_:.3f}, test {search.score(X_test, y_test):.3f}")
print(search.run_.table().head())
