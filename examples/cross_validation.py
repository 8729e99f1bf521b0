"""One model, scored under different ways of cutting the rows."""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier

from gridrun import cross_val_score

X, y = load_iris(return_X_y=True)
model = OneVsRestClassifier(LogisticRegression(solver="liblinear"))

splitters = {
    "default": 5,
    "stratified": StratifiedKFold(3),
    # Iris is sorted by species, so plain folds test on species that they hardly trained on.
    "in order": KFold(5),
    "shuffled": KFold(3, shuffle=True, random_state=0),
    "random halves": ShuffleSplit(10, test_size=0.5, train_size=0.5, random_state=0),
    "leave one out": LeaveOneOut(),
}
scores = {name: cross_val_score(model, X, y, cv=cv) for name, cv in splitters.items()}

# Suppose that ten people measured the flowers. Each one's rows stay on one side of every split.
measured_by = np.arange(len(y)) % 10
scores["grouped"] = cross_val_score(model, X, y, groups=measured_by, cv=GroupKFold(5))

for name, each in scores.items():
    print(f"{name:>14}: mean {each.mean():.3f} over {len(each)} splits")
