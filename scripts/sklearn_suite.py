"""Run the installed scikit-learn's model selection tests on gridrun, cold and then warm.

Further arguments go to pytest. This file is also the plugin that swaps the names.
"""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from sklearn import model_selection

from gridrun.script import SWAPPED_NAMES

REQUIRED_PASSES = 354
TEST_FILES = ("test_search.py", "test_validation.py", "test_successive_halving.py")


def pytest_sessionstart() -> None:
    """Swap the public names. The tests import none of them from a private module."""
    # First, or the tests' own import of it would put scikit-learn's halving searches back.
    import_module("sklearn.experimental.enable_halving_search_cv")
    # Load all before swapping any: gridrun's classes must subclass the real ones.
    replacements = {name: getattr(import_module("gridrun"), name) for name in SWAPPED_NAMES}
    for name, replacement in replacements.items():
        setattr(model_selection, name, replacement)


def run_tests(folder: Path, arguments: list[str]) -> tuple[int, list[str]]:
    """The number of passes and the ids of the failures, with the cache in `folder`."""
    tests = Path(model_selection.__file__).parent / "tests"
    plugin, results, settings = Path(__file__), folder / "results.xml", folder / "pytest.ini"
    results.unlink(missing_ok=True)
    settings.write_text("[pytest]\n")
    command: list[str | Path] = [
        *(sys.executable, "-m", "pytest", "-q", "--tb=no", "-rN", "--disable-warnings"),
        *("-c", settings, "--rootdir", tests, "--confcutdir", tests.parent.parent),
        *("-p", plugin.stem, "-p", "no:cacheprovider", f"--junitxml={results}"),
        *(tests / name for name in TEST_FILES),
        *arguments,
    ]
    path = os.pathsep.join(filter(None, [str(plugin.parent), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "GRIDRUN_CACHE": str(folder / "cache"), "PYTHONPATH": path}
    status = subprocess.run(command, cwd=folder, env=environment, check=False).returncode
    if status > 1 or not results.exists():
        sys.exit(f"pytest could not run the tests (status {status}). Add --tb=short to see why.")
    return read_results(results)


def read_results(results: Path) -> tuple[int, list[str]]:
    passed, failed = 0, []
    for case in ElementTree.parse(results).iter("testcase"):
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            failed.append(f"{case.get('classname')}.py::{case.get('name')}")
        elif "skipped" not in outcomes:
            passed += 1
    return passed, failed


def main() -> int:
    with TemporaryDirectory(prefix="gridrun-suite-") as folder:
        runs = {cache: run_tests(Path(folder), sys.argv[1:]) for cache in ("empty", "warm")}
    for cache, (passed, failed) in runs.items():
        print(f"\nOn the {cache} cache: {passed} passed, {len(failed)} failed", *failed, sep="\n  ")
    if min(passed for passed, _ in runs.values()) < REQUIRED_PASSES:
        print(f"\nAt least {REQUIRED_PASSES} must pass both times.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
