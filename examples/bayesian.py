"""Let Optuna propose each candidate from the scores so far. Needs `gridrun[bayes]`."""

from scipy.stats import loguniform
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gridrun import BayesSearchCV

X, y = load_wine(return_X_y=True)
model = make_pipeline(StandardScaler(), SVC())
ranges = {"svc__C": loguniform(0.01, 1000), "svc__gamma": loguniform(0.0001, 10)}

search = BayesSearchCV(model, ranges, n_iter=20, random_state=0).fit(X, y)
print(f"After 20 trials: {search.best_score_:.3f}")

# With the same seed, a longer search replays those trials from the cache and goes on.
search.set_params(n_iter=30).fit(X, y)
print(f"After 30 trials: {search.best_score_:.3f}, {search.run_.counts}")
