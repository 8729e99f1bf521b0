import io
import math

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

import gridrun

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def hill(a=1, b=1, c="x", seed=0):
    return seed / 10 - abs(math.log10(a or 1e-9)) - abs(b - 1) - len(c)


def drawn(grid, **options):
    figure = gridrun.sweep(hill, grid, seeds=[0, 1, 2]).plot(**options)
    figure.savefig(io.BytesIO())
    return figure


def marked(axes, label="best"):
    [marks] = [marks for marks in axes.collections if marks.get_label() == label]
    return marks


def test_one_parameter_is_a_curve_with_a_band():
    figure = drawn({"a": [10, 0.1, 1, 100], "b": [1]})
    [axes] = figure.axes
    np.testing.assert_allclose(
        axes.lines[0].get_xydata(), [[0.1, -1.9], [1, -0.9], [10, -1.9], [100, -2.9]]
    )
    band = marked(axes, "± standard error").get_paths()[0].vertices
    assert band[:, 1].max() == pytest.approx(-0.9 + 0.1 / math.sqrt(3))
    np.testing.assert_allclose(marked(axes).get_offsets(), [[1, -0.9]])
    assert "edge" not in figure.get_suptitle()


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([0.01, 0.1, 1], "log"),
        ([1, 2, 5, 10, 20, 50], "log"),
        ([1, 2, 3, 4, 5], "linear"),
        ([0, 0.5, 1], "linear"),
        ([0, 0.001, 0.1, 10], "linear"),
    ],
)
def test_log_spaced_values_get_a_log_axis(values, scale):
    assert drawn({"a": values}).axes[0].get_xscale() == scale


@pytest.mark.parametrize(("values", "edge"), [([1, 2, 3], "smallest"), ([0.01, 0.1, 1], "largest")])
def test_a_best_on_the_edge_is_pointed_out(values, edge):
    assert f"a = 1 is the {edge} value tried" in drawn({"a": values}).get_suptitle()


def test_two_parameters_are_a_heat_map():
    axes = drawn({"a": [0.1, 1, 10], "b": [1, 3]}).axes[0]
    expected = [[-1.9, -0.9, -1.9], [-3.9, -2.9, -3.9]]
    np.testing.assert_allclose(axes.images[0].get_array(), expected)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("a", "b")
    assert marked(axes).get_offsets().round().tolist() == [[1, 0]]


def test_two_sampled_parameters_are_coloured_points():
    axes = drawn([{"a": [2.0**n], "b": [n]} for n in range(8)]).axes[0]
    assert not axes.images
    assert len(axes.collections[0].get_offsets()) == 8


def test_more_parameters_are_panels_unless_some_are_chosen():
    grid = {"a": [0.1, 1, 10], "b": [1, 3], "c": ["x", "yy"]}
    assert [axes.get_xlabel() for axes in drawn(grid).axes] == ["a", "b", "c"]
    [axes] = drawn(grid, params="b").axes
    np.testing.assert_allclose(axes.lines[0].get_ydata(), [-0.9, -2.9])
    with pytest.raises(ValueError, match=r"Unknown parameter 'd'.*\['a', 'b', 'c'\]"):
        drawn(grid, params="d")


def test_one_candidate_shows_its_splits():
    np.testing.assert_allclose(drawn({"a": [1]}).axes[0].lines[0].get_ydata(), [-1, -0.9, -0.8])


def test_dollar_signs_are_not_a_formula():
    figure, picture = drawn({"c": [r"$\nothing{$", "$x$"]}), io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture, format="svg")
    assert r">$\nothing{$<" in picture.getvalue()
    assert ">$x$<" in picture.getvalue()


def test_candidates_that_halving_dropped_are_set_apart():
    model, grid = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3, None]}
    search = gridrun.HalvingGridSearchCV(model, grid, factor=2, cv=3, random_state=0)
    search.fit(*load_iris(return_X_y=True))
    dropped = marked(search.run_.plot().axes[0], "dropped early")
    assert len(dropped.get_offsets()) == 4 - search.n_candidates_[-1]
