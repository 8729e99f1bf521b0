import pickle

import cloudpickle
from sklearn.linear_model import Ridge

from gridrun.keys import Fingerprinter
from tests.keys.test_code import DYNAMIC_PROGRAMS, PROGRAMS, load

WORKER = """
    import pickle, sys
    for payload in pickle.load(sys.stdin.buffer):
        for name in ("main", "helpers", "pack", "pack.inner", "pack.outer"):
            sys.modules.pop(name, None)
        run, manifest = pickle.loads(payload)
        print(manifest.differences(), run())
"""


def ship(value):
    fingerprinter = Fingerprinter()
    fingerprinter.of(value)
    with fingerprinter.shipping():
        return cloudpickle.dumps((value, fingerprinter.manifest()))


def work(project, *payloads):
    printed = project.python(WORKER, stdin=pickle.dumps(payloads), PYTHONDONTWRITEBYTECODE="1")
    return printed.splitlines()


def test_a_worker_runs_the_fingerprinted_code_or_says_that_it_cannot(project):
    programs = PROGRAMS | DYNAMIC_PROGRAMS
    payloads = [ship(load(project, program)) for program in programs.values()]
    load(project, "run = None", unrelated=2)
    assert work(project, *payloads) == ["[] 1"] * len(programs)
    load(project, "run = None", number=2)
    for name, line in zip(programs, work(project, *payloads), strict=True):
        assert line.startswith("['`") if "in a body" in name else line == "[] 1", name


def test_changes_at_run_time_and_cached_results_travel(project):
    main = project.load(
        """
        import functools, helpers
        @functools.lru_cache(typed=True)
        def load(name, *, times): return open(name).read() * times
        @functools.cache
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        def run():
            helpers.B = 5
            return load("words", times=2), helpers.get(), fib(6)
        """,
        helpers="import sqlite3\nDB = sqlite3.connect('')\nA = B = 1\ndef get(): return A + B",
    )
    project.write("words", "old")
    main.load("words", times=2), main.fib(3), main.helpers.DB.close()
    main.helpers.A = 2
    project.write("words", "new")
    assert work(project, ship(main.run)) == ["[] ('oldold', 7, 8)"]


def test_plain_pickle_works_on_shipped_classes(project):
    main = project.load("""
        import pickle
        class Step:
            def run(self): return type(pickle.loads(pickle.dumps(self))) is Step
    """)
    assert work(project, ship(main.Step().run)) == ["[] True"]


def test_shipping_leaves_this_process_as_it_was(project):
    main = project.load("A = 1\nclass Step:\n def run(self): return A")
    before = cloudpickle.dumps(main.Step)
    pickle.loads(ship(main.Step()))
    main.A = 2
    assert main.Step().run() == 2
    assert cloudpickle.dumps(main.Step) == before


def test_a_patch_that_the_worker_lacks_is_a_difference(project, monkeypatch):
    monkeypatch.setattr(Ridge, "predict", lambda self, X: 0)
    (line,) = work(project, ship(Ridge().get_metadata_routing))
    assert line.startswith("['the patched class `Ridge`']")
