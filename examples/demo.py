"""One search three times: on an empty cache, again, and with a wider grid."""

import time
from tempfile import TemporaryDirectory

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gridrun import GridSearchCV  # Was: from sklearn.model_selection import GridSearchCV

X, y = load_digits(return_X_y=True)
pipeline = make_pipeline(StandardScaler(), PCA(random_state=0), SVC())
grid = {"pca__n_components": [20, 40], "svc__C": [0.1, 1, 10], "svc__gamma": [0.001, 0.01, 0.03]}
wider = {**grid, "svc__C": [0.1, 1, 10, 100]}


def run_search(title, grid, cache):
    start = time.perf_counter()
    search = GridSearchCV(pipeline, grid, cv=5, n_jobs=-1, cache=cache).fit(X, y)
    seconds = time.perf_counter() - start
    counts = search.run_.counts
    print(f"\n{title}: {seconds:.2f} s")
    print(f"{counts.total} tasks: {counts.computed} computed, {counts.cached} from the cache")
    print(search.run_.table().head(5).to_string())
    return search


# Without cache=, results go to your cache folder and outlive the process.
with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    cold = run_search("On an empty cache", grid, folder)
    again = run_search("The same search again", grid, folder)
    widened = run_search("With one more value of C", wider, folder)
