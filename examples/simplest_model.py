"""Refit the simplest candidate that is within one standard error of the best."""

from sklearn.datasets import load_breast_cancer
from sklearn.tree import DecisionTreeClassifier

from gridrun import GridSearchCV, one_standard_error

X, y = load_breast_cancer(return_X_y=True)
tree = DecisionTreeClassifier(random_state=0)
grid = {"max_depth": [1, 2, 3, 4, 5, 6, 8]}

search = GridSearchCV(tree, grid, cv=10, refit=one_standard_error("max_depth")).fit(X, y)

# With a rule as refit there is no best_score_, as in scikit-learn.
score = search.cv_results_["mean_test_score"][search.best_index_]
print(search.run_.table())
print(f"Chosen: {search.best_params_}, which scores {score:.3f}")
