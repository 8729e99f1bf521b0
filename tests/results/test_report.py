import shutil

import pytest
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier

import gridrun

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
MARKUP = "</script><script>document.title='x'</script><img src=x>"


@pytest.fixture
def visit(tmp_path):
    """Opens a run's report, and holds it to making no request and logging no error."""
    playwright = pytest.importorskip("playwright.sync_api")
    path, requests, errors = tmp_path / "new" / "report.html", [], []

    def visit(run):
        page.goto(run.report(path).as_uri())
        return page

    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        yield visit
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert errors == []


def column(page, number):
    return page.locator(f"#candidates td:nth-child({number})").all_text_contents()


def test_the_page_shows_the_winner_and_sorts(visit):
    grid = {"n_neighbors": [1, 9, 10, 100]}
    for _ in range(2):
        search = gridrun.GridSearchCV(KNeighborsClassifier(), grid).fit(*load_iris(return_X_y=True))
    page = visit(search.run_)
    assert page.inner_text("#winner .score") == f"{search.best_score_:.4f}"
    p_values = search.run_.compare()["p_value"].iloc[1:]
    ties = page.locator("#ties td:first-child").all_text_contents()
    assert ties == [str(candidate) for candidate in p_values.index[p_values >= 0.05]]
    assert 0 < len(ties) < 3
    assert "(20 tasks)" in page.inner_text("#time")
    assert "scikit-learn" in page.inner_text("#versions")
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True, True]
    page.click("#candidates th:has-text('n_neighbors')")
    assert column(page, 2) == ["1", "9", "10", "100"]
    page.click("#candidates th:has-text('n_neighbors')")
    assert column(page, 2) == ["100", "10", "9", "1"]


def picky(word):
    if word == "bad":
        raise ValueError(MARKUP)
    return {"<b>length</b>": len(word)}


@pytest.mark.filterwarnings("ignore:.*failed")
def test_markup_shows_as_text(visit):
    page = visit(gridrun.sweep(picky, {"word": [MARKUP, "<script>", "bad", "汉字"]}))
    assert column(page, 2) == [MARKUP, "<script>", "汉字", "bad"]
    assert MARKUP in page.inner_text("#winner")
    assert MARKUP in page.inner_text("#failures")
    assert "<b>length</b>" in page.inner_text("#candidates thead")
    assert page.locator("b, img:not([alt])").count() == 0
    assert "picky" in page.title()


def test_ten_thousand_candidates_are_paged_and_filtered(visit):
    page = visit(gridrun.sweep(lambda a, b: 100 * a + b, {"a": range(100), "b": range(100)}))
    assert column(page, 1) == [str(9999 - place) for place in range(25)]
    page.click("#next")
    assert column(page, 1)[0] == "9974"
    page.fill("#candidates input", "4321.0")
    assert column(page, 2) + column(page, 3) == ["43", "21"]


def test_an_interrupted_run_with_no_score_has_a_report(visit):
    def stop(a):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gridrun.sweep(stop, {"a": [1, 2]})
    page = visit(gridrun.load_run())
    assert "No candidate has a score" in page.inner_text("#winner")
    assert "interrupted" in page.inner_text("body")
