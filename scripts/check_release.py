#!/usr/bin/env python3
"""Install gridrun as users will, into clean environments outside the checkout, and use it there.

    scripts/check_release.py            a wheel, an sdist and a git URL, without extras and with
    scripts/check_release.py --tests    also the tests, on the oldest and the newest of everything

It needs uv. `--newest-python` names the newest interpreter; uv downloads one that it does not find.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
UV = shutil.which("uv") or str(ROOT / ".tools" / "bin" / "uv")
EXTRAS = "plot,bayes,dask"

SEARCH = """
import importlib.resources, sys
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
import gridrun

assert gridrun.__file__.startswith(sys.prefix), gridrun.__file__
assert importlib.resources.files("gridrun").joinpath("py.typed").is_file()
data, model = load_iris(return_X_y=True), RandomForestClassifier(random_state=0)
grid = {"n_estimators": [5, 10]}
ours = gridrun.GridSearchCV(model, grid, n_jobs=2).fit(*data)
theirs = model_selection.GridSearchCV(model, grid).fit(*data)
assert list(ours.cv_results_["mean_test_score"]) == list(theirs.cv_results_["mean_test_score"])
assert gridrun.GridSearchCV(model, grid).fit(*data).run_.counts.cached == 10
"""
WITHOUT_EXTRAS = """
for use in (ours.run_.plot, lambda: gridrun.BayesSearchCV(model, grid).fit(*data)):
    try:
        use()
    except ImportError as error:
        assert "gridrun[" in str(error), error
    else:
        raise AssertionError("an extra is installed without being asked for")
"""
WITH_EXTRAS = """
import distributed, joblib
with distributed.Client(processes=False, dashboard_address=None), joblib.parallel_config("dask"):
    gridrun.BayesSearchCV(model, grid, n_iter=3).fit(*data).run_.plot()
"""


def run(*command: object, cwd: Path, **variables: str) -> None:
    environment = os.environ | {"GRIDRUN_CACHE": str(cwd / "cache")} | variables
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout[-9000:]}{done.stderr[-9000:]}")


def install(folder: Path, python: str, *requirements: object) -> Path:
    """Returns the folder of the new environment's programs."""
    folder.mkdir()
    run(UV, "venv", "--python", python, "env", cwd=folder)
    run(UV, "pip", "install", "--compile-bytecode", "--python", "env", *requirements, cwd=folder)
    return folder / "env" / ("Scripts" if os.name == "nt" else "bin")


def check_install(folder: Path, url: str, extras: bool) -> None:
    name = f"gridrun[{EXTRAS}]" if extras else "gridrun"
    programs = install(folder, sys.executable, f"{name} @ {url}")
    run(programs / "python", "-c", SEARCH + (WITH_EXTRAS if extras else WITHOUT_EXTRAS), cwd=folder)
    for words in ("--help", "runs", "show", "cache verify", *["report -o report.html"] * extras):
        run(programs / "gridrun", *words.split(), cwd=folder)


def check_tests(folder: Path, clone: Path, python: str, resolution: str) -> None:
    project = f"{clone}[{EXTRAS}]"
    group = "--group", f"{clone / 'pyproject.toml'}:test"
    programs = install(folder, python, "--resolution", resolution, "-e", project, *group)
    run(programs / "python", "-m", "pytest", "-q", "-n", "2", cwd=clone)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", action="store_true")
    parser.add_argument("--newest-python", default="3.15")
    arguments = parser.parse_args()
    with TemporaryDirectory(prefix="gridrun-release-") as name:
        work = Path(name)
        run("git", "clone", ROOT, "clone", cwd=work)
        run(UV, "build", "--out-dir", "dist", "clone", cwd=work)
        urls = {
            "wheel": next(work.glob("dist/*.whl")).as_uri(),
            "sdist": next(work.glob("dist/*.tar.gz")).as_uri(),
            "git": f"git+{(work / 'clone').as_uri()}",
        }
        for kind, url in urls.items():
            for extras in (False, True):
                check_install(work / f"{kind}-{extras}", url, extras)
                print(f"ok: {kind}, {'with' if extras else 'without'} extras", flush=True)
        ends = [("3.11", "lowest-direct"), (arguments.newest_python, "highest")]
        for python, resolution in ends if arguments.tests else ():
            check_tests(work / resolution, work / "clone", python, resolution)
            print(f"ok: the tests on Python {python}, with the {resolution} versions", flush=True)


if __name__ == "__main__":
    main()
