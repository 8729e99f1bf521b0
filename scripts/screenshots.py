"""Make docs/images/report.png and print the README's table, from one real search.

It needs the `test` dependency group, and `chromium` on the PATH.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from gridrun import GridSearchCV, Run

IMAGE = Path(__file__).parents[1] / "docs" / "images" / "report.png"
WIDTH = 1160


def widened_search(cache: Path) -> Run:
    """A search, run again with more values, so that the report has time saved to show."""
    X, y = load_digits(return_X_y=True)
    pipeline = make_pipeline(PCA(30, random_state=0), SVC())
    for penalties in ([0.1, 0.3, 1], [0.1, 0.3, 1, 3, 10, 30]):
        grid = {"svc__C": penalties, "svc__gamma": [3e-5, 1e-4, 3e-4, 1e-3, 3e-3]}
        search = GridSearchCV(pipeline, grid, cache=cache, progress=False).fit(X, y)
    return search.run_


def photograph(report: Path, chromium: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": WIDTH, "height": 600})
        page.goto(report.as_uri())
        height = page.evaluate("document.querySelector('#ties, #candidates').offsetTop - 2")
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": height}
        page.screenshot(path=IMAGE, full_page=True, clip=clip)


def markdown(run: Run) -> str:
    table = run.table().head(4).drop(columns="mean_fit_time").round({"sem_score": 4})
    rows = [list(table), ["---:"] * table.shape[1]]
    rows += [[f"{value:.4g}" for value in row] for row in table.to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("This needs `chromium` on the PATH.")
    with tempfile.TemporaryDirectory() as folder:
        run = widened_search(Path(folder))
        photograph(run.report(Path(folder, "report.html")), chromium)
    print(markdown(run))


if __name__ == "__main__":
    main()
