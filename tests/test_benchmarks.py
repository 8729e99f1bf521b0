"""The benchmark fails when it should, and its workloads need no files."""

import json

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from benchmarks.__main__ import main
from benchmarks.chart import draw, headline
from benchmarks.contender import digest
from benchmarks.record import Record
from benchmarks.workloads import WORKLOADS


def test_scores_that_differ_from_scikit_learns_fail_the_benchmark(tmp_path, capsys):
    saved = tmp_path / "results.json"
    command = ["small/serial", "--repeats", "1", "--json", str(saved)]
    assert main(command) == 0
    assert "| equal |" in capsys.readouterr().out

    rows = json.loads(saved.read_text())
    rows["small/serial"]["samples"]["scikit-learn"][0]["scores"] = digest([0.5])
    saved.write_text(json.dumps(rows))

    assert main([*command, "--only", "gridrun"]) == 1
    printed = capsys.readouterr()
    assert "DIFFER" in printed.out
    assert "FAILED small/serial" in printed.err


def test_the_last_bit_of_one_score_counts():
    assert digest([0.25, 0.5]) != digest([0.25, np.nextafter(0.5, 1)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("build", WORKLOADS)
def test_a_workload_fits_on_generated_data(build):
    workload = build(None)
    X, y = (part[:300] for part in workload.data)
    model = clone(workload.estimator).set_params(**ParameterGrid(workload.grid)[0])
    assert np.isfinite(model.fit(X, y).score(X, y))


def test_the_table_and_the_chart_compare_with_the_fastest_peer(tmp_path, capsys):
    def runs(*times):
        return [{"seconds": t, "cpu_seconds": t, "scores": "same", "figures": {}} for t in times]

    record, saved = Record(), tmp_path / "results.json"
    conditions = {"machine": "a machine", "n_jobs": 2, "generated": True}
    peers = {
        "scikit-learn": runs(20),
        "Pipeline(memory=)": runs(16),
        "dask-ml": [{"error": "failed"}],
    }
    record.merge("headline/text", conditions, {"gridrun": runs(1, 2, 9), **peers})
    record.merge("headline/columns", conditions, {"gridrun": runs(32), **peers})
    record.save(saved)

    assert main(["--repeats", "0", "--json", str(saved)]) == 0
    table = capsys.readouterr().out
    assert "| text (generated data) | 2 (1–9, 3) | 20 (1 run) | failed | 16 (1 run) | 8 |" in table
    assert "over 2 rows: **2×**" in table
    assert "2.0×" in draw(headline(record)).axes[0].get_title(loc="left")


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["tiney"], "headline/tiny"),
        (["--only", "dask"], "dask-ml"),
        (["--data", "."], "adult.data"),
    ],
)
def test_a_bad_argument_names_the_remedy(arguments, remedy, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert remedy in capsys.readouterr().err.partition("error:")[2]
