"""Score all out-of-fold predictions at once, instead of averaging a score per fold."""

from sklearn.datasets import load_iris
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from gridrun import GridSearchCV, cross_val_predict


def macro_f1(y_true, y_pred):
    return f1_score(y_true, y_pred, average="macro")


X, y = load_iris(return_X_y=True)
grid = {"criterion": ["gini", "entropy"], "max_depth": [3, 4, 5, None]}
folds = KFold(5, shuffle=True, random_state=0)
tree = DecisionTreeClassifier(random_state=0)

search = GridSearchCV(tree, grid, cv=folds, keep_predictions=True).fit(X, y)
pooled = search.run_.pooled(macro_f1)  # Fits nothing.

# The long way round gives the same numbers.
candidates = search.cv_results_["params"]
predicted = [
    macro_f1(y, cross_val_predict(tree.set_params(**p), X, y, cv=folds)) for p in candidates
]

for params, short, long in zip(candidates, pooled, predicted, strict=True):
    print(f"{params}: pooled {short:.4f}, cross_val_predict {long:.4f}")
