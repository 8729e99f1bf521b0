"""Run any function over a grid and seeds: how often does a 95% interval hold the true mean?"""

import numpy as np

from gridrun import sweep


def interval_coverage(sample_size, skew, draws, seed):
    samples = np.random.default_rng(seed).lognormal(sigma=skew, size=(draws, sample_size))
    margins = 1.96 * samples.std(axis=1, ddof=1) / np.sqrt(sample_size)
    errors = np.abs(samples.mean(axis=1) - np.exp(skew**2 / 2))
    return {"coverage": float(np.mean(errors < margins)), "margin": float(margins.mean())}


grid = {"sample_size": [10, 100, 1000], "skew": [0.25, 1.5]}
run = sweep(interval_coverage, grid, fixed={"draws": 500}, seeds=range(5))
print(run.table())
