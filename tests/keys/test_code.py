import random
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap

import pytest
from sklearn.linear_model import Ridge

from gridrun.keys import Fingerprinter, Unfingerprintable

PRELUDE = "import abc, dataclasses, enum, functools, importlib, sys, types, typing\n"
HELPERS = "VALUE = <N>\nOTHER = <U>\ndef get(): return VALUE\ndef other(): return <U>\n"

# Each program's `run()` returns <N>; <U> is unrelated to it.
PROGRAMS = {
    "body": "def run(): return <N>",
    "lambda": "run = lambda: (lambda: <N>)()",
    "global": "A = {'k': [<N>]}\ndef run(): return [A[k] for k in A][0][0]",
    "default": "def run(a=<N>): return a",
    "keyword default": "def run(*, a=<N>): return a",
    "closure": "def make(a): return lambda: a\nrun = make(<N>)",
    "attribute": "def run(): return run.a\nrun.a = <N>",
    "partial": "def f(a): return a\nrun = functools.partial(f, <N>)",
    "recursion": "def f(n): return run(n - 1) if n else <N>\ndef run(n=2): return f(n)",
    "handler": "def run():\n try: return 1 / 0\n except ArithmeticError: return <N>",
    "decorator": "def d(f): return functools.wraps(f)(lambda: <N>)\n@d\ndef run(): pass",
    "library decorator": "import contextlib\n@contextlib.contextmanager\ndef f(): yield <N>\n"
    "def run():\n with f() as a: return a",
    "lru_cache": "@functools.lru_cache\ndef f(): return <N>\ndef run(): return f()",
    "singledispatch": "@functools.singledispatch\ndef f(a): pass\n@f.register\n"
    "def _(a: int): return <N>\ndef run(): return f(0)",
    "base": "class A(abc.ABC):\n def f(self): return <N>\n"
    "class B(A):\n def f(self): return super().f()\nrun = B().f",
    "metaclass": "class M(type):\n def f(cls): return <N>\nclass A(metaclass=M): pass\n"
    "def run(): return A.f()",
    "property": "class A:\n @property\n def a(self): return <N>\ndef run(): return A().a",
    "cached property": "class A:\n @functools.cached_property\n def a(self): return <N>\n"
    "def run(): return A().a",
    "class method": "class A:\n a = <N>\n @classmethod\n def f(cls): return cls.a\nrun = A.f",
    "local class": "def run():\n class A:\n  a = B\n return A.a\nB = <N>",
    "dataclass": "@dataclasses.dataclass(frozen=True)\nclass A:\n a: int = <N>\n"
    " b: list[int] = dataclasses.field(default_factory=list)\ndef run(): return A().a",
    "enum": "class A(enum.Enum):\n X = <N>\n Y = 0\nS = {A.X, A.Y}\n"
    "def run(): return max(a.value for a in S)",
    "named tuple": "class A(typing.NamedTuple):\n a: int = <N>\ndef run(): return A().a",
    "generic": "T = typing.TypeVar('T')\nclass A(typing.Generic[T]):\n a = <N>\n"
    "def run(): return A().a",
    "namespace": "A = types.SimpleNamespace(a=<N>)\ndef run(): return A.a",
    "set of text": "def run(): return sum(str(n) in {'a', 'b', '<N>'} and n for n in range(9))",
    "module attribute": "import helpers\ndef run(): return helpers.get()",
    "from import": "from helpers import get\ndef run(): return get()",
    "package": "import pack.inner\ndef run(): return pack.inner.get()",
    "import in a body": "def run():\n import helpers\n return (lambda: helpers.get())()",
    "from import in a body": "def run():\n from helpers import get, VALUE\n return get()",
    "submodule in a body": "def run():\n from pack import inner\n return inner.get()",
    "alias in a body": "def run():\n import pack.inner as it\n return it.get()",
    "dotted import in a body": "def run():\n import pack.inner\n return pack.inner.get()",
    "relative import in a body": "from pack.outer import run",
    "ordinary globals": "import logging, threading\nlog = logging.getLogger('a')\n"
    "lock, local, out = threading.RLock(), threading.local(), sys.stderr\n"
    "def run():\n with lock: log.debug('%s', (local, out))\n return <N>",
}
# These can reach anything, so nothing is unrelated to them.
DYNAMIC_PROGRAMS = {
    "getattr": "import helpers\ndef run(): return getattr(helpers, 'get')()",
    "globals": "A = <N>\ndef run(): return globals()['A']",
    "eval": "A = <N>\ndef run(): return eval('A')",
    "docstring": "def f(): '<N>'\ndef run(): return int(f.__doc__)",
}


def load(project, program, number=1, unrelated=1, header=""):
    sources = {
        "main": f"{PRELUDE}{program}\nUNUSED = <U>\ndef unused(): return <U>\n",
        "helpers": HELPERS,
        "pack____init__": "",
        "pack__inner": HELPERS,
        "pack__outer": "def run():\n from .inner import get\n return get()",
    }
    for name, source in sources.items():
        sources[name] = header + source.replace("<N>", str(number)).replace("<U>", str(unrelated))
    return project.load(**sources).run


def key(value):
    return Fingerprinter().of(value).digest


@pytest.mark.parametrize("name", PROGRAMS | DYNAMIC_PROGRAMS)
def test_an_edit_misses_only_if_it_is_reached(project, name):
    program = (PROGRAMS | DYNAMIC_PROGRAMS)[name]
    before = key(load(project, program))
    assert key(load(project, program, unrelated=1 + (name in PROGRAMS), header="#\n\n")) == before
    edited = load(project, program, number=2)
    assert key(edited) != before
    assert edited() == 2


def generate(rng, size=7):
    """Functions that call each other at random, and which of them the first one reaches."""
    calls = [rng.sample(range(size), rng.randrange(3)) for _ in range(size)]
    reached = [0]
    for caller in reached:
        reached += [callee for callee in calls[caller] if callee not in reached]
    source = "".join(
        f"G{n} = <g{n}>\ndef f{n}(x, d=<d{n}>):\n    <doc>\n    if x > <c{n}>:\n"
        f"        return {' + '.join([f'G{n}', 'd', *(f'f{k}(x - 1)' for k in calls[n])])}\n"
        for n in range(size)
    )
    return source, reached


@pytest.mark.parametrize("seed", range(15))
def test_generated_programs(seed):
    source, reached = generate(random.Random(seed))

    def fingerprint(edit="", doc=""):
        text = source.replace("<doc>", doc).replace(f"<{edit}>", "2")
        exec(re.sub(r"<\w+>", "1", text), namespace := {"__name__": "__main__"})
        return key(namespace["f0"])

    before = fingerprint()
    assert fingerprint(doc='"""Words."""\n\n    # more') == before
    for n in range(7):
        assert [fingerprint(f"{kind}{n}") != before for kind in "gdc"] == [n in reached] * 3


def test_keys_agree_across_processes_folders_and_hash_seeds(project):
    script = f"""
        import importlib, numpy, pandas, scipy.stats
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer
        from gridrun.keys import Fingerprinter
        values = [importlib.import_module(f"p{{n}}").run for n in range({len(PROGRAMS)})]
        values += [frozenset("abcdef"), scipy.stats.norm(), pandas.DataFrame({{"a": ["b"]}})]
        values += [make_pipeline(FunctionTransformer(lambda X: numpy.log(X)))]
        print([Fingerprinter().of(value).digest for value in values])
    """
    load(project, "run = 0")
    printed = []
    for seed in "12":
        for name in ("helpers.py", "pack/__init__.py", "pack/inner.py", "pack/outer.py"):
            project.write(f"{seed}/{name}", (project.folder / name).read_text())
        for n, program in enumerate(PROGRAMS.values()):
            project.write(f"{seed}/p{n}.py", PRELUDE + program.replace("<N>", "1"))
        printed.append(project.python(script, cwd=project.folder / seed, PYTHONHASHSEED=seed))
    assert printed[0] == printed[1]


def test_a_module_imported_by_a_computed_name(project):
    project.write("helpers.py", "VALUE = 1")
    script = """
        import importlib, helpers
        from gridrun.keys import Fingerprinter
        def run(name): return importlib.import_module(name).VALUE
        before = Fingerprinter().of(run)
        helpers.VALUE = 2
        print(Fingerprinter().of(run) != before)
    """
    assert project.python(script) == "True"


def test_a_global_that_a_pandas_query_names(project):
    source = "LIMIT = {}\ndef run(frame): return frame.query('a > @LIMIT')"
    assert key(project.load(source.format(1)).run) != key(project.load(source.format(2)).run)


def test_code_counts_as_loaded_not_as_on_disk(project):
    main = project.load("A = 1\ndef run(): return A")
    before = key(main.run)
    project.write("main.py", "A = 3\ndef run(): return -A")
    assert key(main.run) == before
    main.A = 2
    assert key(main.run) != before


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs cc on Linux")
def test_an_extension_module_counts_by_its_binary(project):
    project.write(
        "fast.c",
        """
        #include <Python.h>
        static PyObject *run(PyObject *self, PyObject *none) { return PyLong_FromLong(N); }
        static PyMethodDef methods[] = {{"run", run, METH_NOARGS}, {0}};
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", 0, -1, methods};
        PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
        """,
    )
    script = "import fast, gridrun.keys as k; print(k.Fingerprinter().of(fast.run).digest)"
    printed = []
    for number in (1, 2):
        flags = ["-shared", "-fPIC", f"-DN={number}", f"-I{sysconfig.get_path('include')}"]
        subprocess.run(["cc", *flags, "fast.c", "-o", "fast.so"], check=True)
        printed.append(project.python(script))
    assert printed[0] != printed[1] == project.python(script)


def test_a_numba_function(project):
    pytest.importorskip("numba")
    source = "import numba\nA = {}\n@numba.njit\ndef run(): return A"
    one, again, two = (key(project.load(source.format(n)).run) for n in (1, 1, 2))
    assert one == again != two


def test_a_patch_on_a_library_class(monkeypatch):
    keys = [key(Ridge())]
    for patch in (lambda self, X: 1, lambda self, X: 2):
        monkeypatch.setattr(Ridge.__mro__[-3], "predict", patch, raising=False)
        keys.append(key(Ridge()))
    assert len(set(keys)) == 3


def test_parts_name_what_was_edited(project):
    source = textwrap.dedent("""
        LIMIT = {}
        def clean(text): return text[:LIMIT] * {}
        class Step:
            def transform(self, text): return clean(text)
    """)

    def parts(*numbers):
        fingerprinter = Fingerprinter()
        fingerprinter.of([project.load(source.format(*numbers)).Step(), Ridge()])
        assert list(fingerprinter.user_modules) == ["main"]
        return fingerprinter.parts

    before = parts(1, 1)
    assert {"scikit-learn", "scipy", "Python"} <= before.keys()
    assert dict(parts(2, 1).items() - before.items()).keys() == {"`LIMIT` in `main.py`"}
    assert dict(parts(1, 2).items() - before.items()).keys() == {"`clean` in `main.py`"}


def test_generators_that_code_holds(project):
    main = project.load("""
        import random, numpy
        A = numpy.random.default_rng(0)
        class Step:
            b = random.Random(0)
            def fit(self): return A.random() + numpy.random.rand()
    """)
    fingerprinter = Fingerprinter()
    fingerprinter.of([main.Step(), Ridge(random_state=main.numpy.random.RandomState(0))])
    assert set(fingerprinter.generators) == {main.A, main.Step.b}


def test_a_global_without_a_fingerprint_is_named(project):
    main = project.load("ROWS = (n for n in [1])\ndef run(): return next(ROWS)")
    with pytest.raises(Unfingerprintable, match=r"generator.*`ROWS` in `main.py`.*`run` in"):
        key(main.run)
