import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import LeaveOneOut

from gridrun.fitting.folds import Rows, as_folds


@pytest.mark.parametrize("seed", range(20))
def test_rows_come_back_as_they_were_and_differ_by_digest(seed):
    generator = np.random.default_rng(seed)
    runs = [
        np.arange(start, start + generator.integers(1, 900))
        for start in generator.integers(-9, 99, 4)
    ]
    rows = np.concatenate(runs) if seed % 2 else generator.permutation(60)
    assert_array_equal(Rows(rows).array(), rows)
    assert Rows(rows).digest == Rows(rows.astype(np.int16).tolist()).digest
    others = rows[::-1], rows[1:], rows + 1, rows[:0]
    assert len({Rows(each).digest for each in (rows, *others)}) == 5


def test_leave_one_out_does_not_hold_every_folds_indices():
    tracemalloc.start()
    folds = as_folds(LeaveOneOut().split(np.zeros(3000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(folds) == 3000
    assert peak < 3000 * 3000 * 8 / 20
