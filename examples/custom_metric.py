"""Rank decision trees by a metric of your own."""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.metrics import make_scorer
from sklearn.tree import DecisionTreeClassifier

from gridrun import GridSearchCV


def worst_recall(y_true, y_pred):
    """The share that was found of the species that was found least."""
    return min(np.mean(y_pred[y_true == species] == species) for species in np.unique(y_true))


X, y = load_iris(return_X_y=True)
grid = {"criterion": ["gini", "entropy"], "max_depth": [3, 4, 5, None]}

# The tree has no random_state, so each run is a fresh draw. Give it one to reuse the results.
search = GridSearchCV(DecisionTreeClassifier(), grid, cv=5, scoring=make_scorer(worst_recall))
table = search.fit(X, y).run_.table()
print(table)
