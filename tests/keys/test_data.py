import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from gridrun.keys import Fingerprinter, Unfingerprintable


def key(value):
    return Fingerprinter().of_data(value).digest


def assert_all_differ(values):
    assert len({key(value) for value in values}) == len(values)


COLUMNS = {
    "float": lambda n: pd.Series(n / 2),
    "other float": lambda n: pd.Series(n / 4),
    "int": pd.Series,
    "masked": lambda n: pd.Series(n, dtype="Int64").mask(n == 0),
    "text": lambda n: pd.Series(n.astype(str), dtype="string").mask(n == 0),
    "object": lambda n: pd.Series([(k, "a") if k % 2 else k for k in n.tolist()], dtype=object),
    "category": lambda n: pd.Series(pd.Categorical(n, categories=range(9))),
    "time": lambda n: pd.Series(pd.to_datetime(n)),
    "zoned": lambda n: pd.Series(pd.to_datetime(n, utc=True)),
    "arrow": lambda n: pd.Series(n, dtype="int64[pyarrow]").mask(n == 0),
    "sparse": lambda n: pd.Series(pd.arrays.SparseArray(n)),
    "interval": lambda n: pd.Series(pd.arrays.IntervalArray.from_arrays(n, n + 1)),
}


def frame(numbers):
    return pd.DataFrame(
        {name: make(n) for (name, make), n in zip(COLUMNS.items(), numbers, strict=True)}
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_frame_misses_on_any_cell_and_hits_in_any_layout(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.integers(8, size=(len(COLUMNS), [3, 40, 500, 5000][seed]))
    whole = frame(numbers)
    by_column = pd.DataFrame(index=whole.index)
    for name in whole:
        by_column[name] = whole[name].copy()
    assert key(whole) == key(by_column) == key(pd.concat([whole[:2], whole[2:]]))
    for column in range(len(COLUMNS)):
        edited = numbers.copy()
        edited[column, rng.integers(numbers.shape[1])] += 1
        assert key(frame(edited)) != key(whole)


def test_what_surrounds_a_frames_values():
    base = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
    noted = base.copy()
    noted.attrs["unit"] = "m"
    categories = [
        pd.CategoricalDtype(it, o) for it in ([1, 2, 3, 4], [4, 3, 2, 1]) for o in (False, True)
    ]
    assert_all_differ(
        [
            *(base, noted, base[["b", "a"]], base.rename(columns={"a": "c"}), base.to_numpy()),
            *(base.set_axis([1, 0]), base.rename_axis("row"), base.rename_axis(columns="c")),
            *(base.set_index(["a", "b"]), base.set_index(["b", "a"]), base.a, base.a.rename("c")),
            *(base.astype(dtype) for dtype in ("int32", "uint64", "Int64", object, *categories)),
        ]
    )


def test_arrays(tmp_path):
    base = np.arange(12.0).reshape(3, 4)
    np.save(tmp_path / "base.npy", base)
    assert key(base) == key(np.load(tmp_path / "base.npy", mmap_mode="r"))
    assert key(base[:, ::2]) == key(base[:, ::2].copy())
    assert_all_differ(
        [
            *(base, base.T, np.asfortranarray(base), base.reshape(4, 3), base[::-1], base[:0]),
            *(base.view("i8"), base.astype(object), base.astype(str), base.astype("T")),
            *(base.astype("M8[s]"), base.astype("M8[D]"), base.tolist(), base[:, :0]),
            *(np.ma.array(base), np.ma.masked_less(base, 1), np.ma.masked_less(base, 2)),
        ]
    )


@pytest.mark.parametrize("view", [np.s_[:], np.s_[:, ::2], np.s_[::-1]])
def test_the_last_element_of_a_large_array_counts(view):
    array = np.zeros((70001, 3))[view]
    before = key(array)
    array[-1, -1] = 1
    assert key(array) != before


def test_padding_in_a_structured_array_does_not_count():
    dtype = np.dtype([("a", "u1"), ("b", "f8")], align=True)
    clean, dirty = np.zeros(2, dtype), np.full(32, 255, "u1").view(dtype)
    dirty["a"] = dirty["b"] = 0
    assert key(clean) == key(dirty)
    dirty["b"] = 1
    assert key(clean) != key(dirty)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_sparse(layout):
    def matrix(rows, kind=scipy.sparse.csr_array):
        return kind(np.array(rows)).asformat(layout)

    used = matrix([[1, 0], [0, 2]])
    getattr(used, "has_sorted_indices", None)
    assert key(used) == key(matrix([[1, 0], [0, 2]]))
    others = ([[1, 0], [0, 3]], [[0, 1], [0, 2]], [[1, 0, 0], [0, 2, 0]])
    assert_all_differ(
        [used, matrix([[1, 0], [0, 2]], scipy.sparse.csr_matrix), *map(matrix, others)]
    )


CELLS = [[1, 0], [0.5, float("nan")], ["a", ""], [True, False], [[1], []], [{"a": 1}, {"a": 2}]]


@pytest.mark.parametrize("cells", CELLS)
def test_arrow_and_polars_whatever_the_chunks(cells):
    one, two = cells
    variants = [[one, two, None], [one, None, two], [one, two, two], [one, two, one]]
    for build, join in ((pa.table, pa.concat_tables), (pl.DataFrame, pl.concat)):
        whole = build({"a": variants[0]})
        assert key(whole) == key(join([whole[:1], whole[1:]]))
        assert_all_differ([build({"b": variants[0]}), *(build({"a": it}) for it in variants)])


def test_times_and_categories_in_arrow_and_polars():
    assert_all_differ(
        [
            *(
                pa.array([n, None], pa.timestamp("ns", zone))
                for n in (1, 2)
                for zone in (None, "UTC")
            ),
            *(pl.Series([n, None], dtype=pl.Datetime("ns")) for n in (1, 2)),
            *(pa.array([text]).dictionary_encode() for text in "ab"),
            *(pl.Series([text], dtype=pl.Categorical) for text in "ab"),
            *(pl.Series(["a"], dtype=pl.Enum(["a", other])) for other in "bc"),
        ]
    )
    with pytest.raises(Unfingerprintable, match="collect"):
        key(pl.LazyFrame({"a": [1]}))


def test_tensors():
    torch = pytest.importorskip("torch")
    base = torch.arange(4.0).reshape(2, 2)
    assert key(base) == key(base.clone())
    assert_all_differ([base, base.T, base + 1, base.bfloat16(), base.to_sparse(), base[0, 0]])


def test_records():
    many = [{"a": 1}] * 40
    rest = ({"a": 1}, {"a": 1.0}, {"b": 1}, {"a": 1, "b": 1}, {"a": [1]}, ["a", 1])
    assert_all_differ([[*many, last] for last in rest])


HOLDERS = [list, np.array, pd.Series, pl.Series, pa.array, lambda it: [{"a": c} for c in it]]


@pytest.mark.parametrize("hold", HOLDERS)
@pytest.mark.parametrize("name", ["top.png", "images/a b.png", "{}/images/a.png"])
@pytest.mark.parametrize("others", [1, 100])
def test_files_that_cells_name_count(project, hold, name, others):
    name = name.format(project.folder)
    data = hold([*(f"this and/or {n}" for n in range(others)), name])
    absent = key(data)
    project.write(name, "one")
    first = key(data)
    project.write("images/unnamed.png", "one")
    assert key(data) == first != absent
    project.write(name, "two")
    assert key(data) != first


def test_a_fit_parameter_that_names_a_file_is_left_to_reads(project):
    project.write("fit.log", "one")
    before = Fingerprinter().of_data({"log": "fit.log"})
    project.write("fit.log", "two")
    assert (key({"log": "fit.log"}), before.paths) == (before.digest, {"fit.log"})


def test_a_column_label_names_no_folder(project):
    data = [pd.DataFrame({"target": [1]}), pd.Series([1], name="target")]
    before = key(data)
    project.write("target/build.bin", "one")
    assert key(data) == before
