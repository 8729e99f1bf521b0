import copy
import datetime
import decimal
import functools
import operator
import pickle
import random
import re
import sqlite3
from collections import OrderedDict, defaultdict, deque
from pathlib import Path

import numpy as np
import pytest
import scipy.special
import scipy.stats
from sklearn import clone, config_context
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators

from gridrun.keys import Fingerprinter, Unfingerprintable


def key(value):
    return Fingerprinter().of(value).digest


class Box:
    def __init__(self, **state):
        vars(self).update(state)


class Step(Box):
    def get_params(self):
        return vars(self)


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


class Forgetful(Box):
    def __getstate__(self):
        return {}


LEAVES = [None, True, False, 0, 1, 1.0, 0.0, -0.0, 1j, "", "1", "a", "a-b", b"a", 2**70]


def generate(rng, depth=3):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(LEAVES)
    items = [generate(rng, depth - 1) for _ in range(rng.randrange(3))]
    return rng.choice([list, tuple, lambda it: dict(zip("ab", it, strict=False))])(items)


def test_generated_values_share_a_key_only_if_they_read_the_same():
    rng, fingerprinter = random.Random(0), Fingerprinter()
    values = [generate(rng) for _ in range(3000)]
    values += [[value] * 40 for value in values[:500]]
    pairs = {(repr(value), fingerprinter.of(value).digest) for value in values}
    assert len(pairs) == len(dict(pairs)) == len({digest for _, digest in pairs}) > 1000


def distinct_values():
    return [
        *(np.float32(1), np.float64(1), np.int64(1), 1.0, 1, np.array(1), np.array([1])),
        *([np.float64(0)] * 40, [np.int64(0)] * 40, ["a-b", "c"], ["a", "b-c"]),
        *({1}, frozenset({1}), {True}, deque([1]), deque([1], 2), range(3), slice(3)),
        *({"a": 1, "b": 2}, {"b": 2, "a": 1}, OrderedDict(a=1, b=2)),
        *(defaultdict(int), defaultdict(list), Path("a"), "a", bytearray(b"a")),
        *(re.compile("a"), re.compile("a", re.I), decimal.Decimal(1), datetime.date(2020, 1, 1)),
        *(np.log, np.exp, np.sum, np.mean, scipy.special.expit, len, str.lower, "a".join, "b".join),
        *(np.add.reduce, np.add.outer, np.dtype("f4"), np.float32, int, list[int], int | None),
        *(functools.partial(round, ndigits=1), functools.partial(round, ndigits=2)),
        *(operator.itemgetter(0), operator.itemgetter(1), np.vectorize(abs), np.vectorize(len)),
        *(np.random.RandomState(0), np.random.RandomState(1), random.Random(0), random.Random(1)),
        *(np.random.default_rng(0), np.random.default_rng(1), np.random.rand, np.random.randn),
        *(scipy.stats.uniform(0, 1), scipy.stats.uniform(0, 2), scipy.stats.norm(0, 1)),
        *(Box(a=1), Box(a=2), Step(a=1), Slotted(1), Slotted(2), Forgetful(a=1), Forgetful(a=2)),
        *map(get_scorer, get_scorer_names()),
    ]


def test_different_values_differ_and_rebuilt_ones_agree():
    first = [key(value) for value in distinct_values()]
    np.random.rand()  # frozen distributions hold the global generator
    assert len(set(first)) == len(first)
    assert [key(value) for value in distinct_values()] == first


def test_identity_and_attribute_order_do_not_count():
    shared = [1.5, "text"]
    assert key([shared, shared]) == key([shared, pickle.loads(pickle.dumps(shared))])
    assert key(Box(a=1, b=2)) == key(Box(b=2, a=1))


@pytest.mark.parametrize("seed", range(20))
def test_a_digest_in_a_cycle_does_not_depend_on_what_came_before(seed):
    rng = random.Random(seed)
    nodes = [rng.choice([Box, Step])(number=number) for number in range(8)]
    for node in nodes:
        node.links = rng.sample(nodes, rng.randrange(3))
    alone = [key(node) for node in nodes]
    together = Fingerprinter()
    for index in rng.sample(range(8), 8):
        assert together.of(nodes[index]).digest == alone[index]

    reaching = [nodes[0]]
    for _ in nodes:
        reaching += [it for it in nodes if it not in reaching and set(it.links) & set(reaching)]
    nodes[0].number = -1
    changed = [key(node) != before for node, before in zip(nodes, alone, strict=True)]
    assert changed == [node in reaching for node in nodes]


def test_a_list_that_holds_itself():
    one, two = [1], [2]
    one.append(one)
    two.append(two)
    assert key(one) == key(copy.deepcopy(one)) != key(two)


def test_a_generator_is_read_anew_each_time():
    fingerprinter, generator = Fingerprinter(), np.random.RandomState(0)
    before = fingerprinter.of(generator)
    generator.rand()
    assert fingerprinter.of(generator) != before


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_every_estimator_of_scikit_learn_has_its_own_key():
    fingerprinter, digests = Fingerprinter(), []
    for _, cls in all_estimators():
        estimator = cls.__new__(cls)
        found = fingerprinter.of(estimator)
        assert (found.user_code, found.paths) == (False, frozenset())
        digests.append(found.digest)
    assert len(set(digests)) == len(digests)


def test_state_that_get_params_omits():
    assert key(StandardScaler()) != key(clone(StandardScaler().set_output(transform="pandas")))
    with config_context(enable_metadata_routing=True):
        asks = Ridge().set_fit_request(sample_weight=True)
        assert key(clone(asks)) != key(clone(Ridge().set_fit_request(sample_weight=False)))
        assert key(clone(asks)) == key(clone(copy.deepcopy(asks).fit([[0], [1]], [0, 1])))

    def frozen(labels):
        return FrozenEstimator(DecisionTreeClassifier(random_state=0).fit([[0], [1]], labels))

    assert key(frozen([0, 1])) == key(frozen([0, 1])) != key(frozen([1, 0]))


def test_where_a_pipeline_keeps_its_steps_does_not_count(tmp_path):
    one, two = (make_pipeline(Ridge(), memory=str(tmp_path / name)) for name in "ab")
    assert key(one) == key(two)
    assert not Fingerprinter().of(one).paths


def test_unkeyed_attributes():
    class Search(Box):
        _unkeyed = ("n_jobs",)

    assert key(Search(cv=2, n_jobs=1)) == key(Search(cv=2, n_jobs=2)) != key(Search(cv=3, n_jobs=2))


def test_paths_and_libraries(project):
    project.write("words", "a")
    value = [Ridge(solver="auto"), np.log, "words", "later.txt", Path("a"), "/", "https://a.b/c"]
    found = Fingerprinter().of(value)
    assert found.paths == {"words", "later.txt", "a"}
    assert found.libraries == {"sklearn", "numpy"}
    project.write("words", "b")
    assert key(value) == found.digest


def test_what_has_no_fingerprint_is_named_and_spoils_nothing():
    fingerprinter, scaler, connection = Fingerprinter(), StandardScaler(), sqlite3.connect("")
    bad = make_pipeline(scaler, FunctionTransformer(kw_args={"db": connection}))
    for _ in range(2):
        with pytest.raises(Unfingerprintable, match=r"sqlite3.Connection.*`kw_args` of Function"):
            fingerprinter.of(bad)
    connection.close()
    assert fingerprinter.of(scaler).digest == key(scaler)
