"""The public data files, or generated stand-ins of the same shape where no folder is given."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1

Data = Any  # The pair X, y.

FILES = (
    "SMSSpamCollection",
    "adult.data",
    "housing.csv",
    "parkinsons_updrs.data",
    "spambase.data",
    "winequality-white.csv",
)


def messages(folder: Path | None) -> Data:
    if folder is None:
        rng = np.random.default_rng(0)
        spam = rng.random(5574) < 0.13
        words = [rng.zipf(1.2, rng.integers(3, 28)) % 9000 + 3 * label for label in spam]
        return [" ".join(f"w{word}" for word in text) for text in words], spam
    table = pd.read_csv(folder / "SMSSpamCollection", sep="\t", header=None, quoting=3)
    return table[1].tolist(), (table[0] == "spam").to_numpy()


def adult(folder: Path | None) -> Data:
    if folder is None:
        return mixed_frame(32561, numbers=6, levels=(8, 16, 7, 14, 6, 5, 2, 41))
    table = pd.read_csv(folder / "adult.data", header=None, skipinitialspace=True, na_values="?")
    return table.drop(columns=14).add_prefix("column"), table[14] == ">50K"


def housing(folder: Path | None) -> Data:
    if folder is None:
        return make_friedman1(20640, 9, noise=1, random_state=0)
    table = pd.read_csv(folder / "housing.csv").astype({"ocean_proximity": "category"})
    return table.drop(columns="median_house_value"), table["median_house_value"]


def spambase(folder: Path | None) -> Data:
    if folder is None:
        X, y = make_classification(4601, 57, n_informative=20, random_state=0)
        return (X - 1).clip(0).round(2), y
    table = pd.read_csv(folder / "spambase.data", header=None)
    return table.drop(columns=57).to_numpy(), table[57].to_numpy()


def white_wine(folder: Path | None) -> Data:
    if folder is None:
        return make_classification(4898, 11, n_informative=8, n_classes=7, random_state=0)
    table = pd.read_csv(folder / "winequality-white.csv", sep=";")
    return table.drop(columns="quality"), table["quality"]


def parkinsons(folder: Path | None) -> Data:
    if folder is None:
        X, y = make_friedman1(5875, 19, noise=1, random_state=0)
    else:
        table = pd.read_csv(folder / "parkinsons_updrs.data")
        X = table.drop(columns=["subject#", "motor_UPDRS", "total_UPDRS"]).to_numpy()
        y = table["total_UPDRS"].to_numpy()
    # Scaled here, so that the search has no pipeline prefix to share.
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def mixed_frame(rows: int, *, numbers: int, levels: tuple[int, ...]) -> Data:
    """Numeric columns, then text columns with so many levels each and a few gaps."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"number{i}": rng.normal(size=rows) for i in range(numbers)})
    signal = frame["number0"] + frame["number1"] + rng.normal(size=rows)
    for i, count in enumerate(levels):
        codes = rng.integers(count, size=rows)
        signal += rng.normal(scale=0.5, size=count)[codes]
        names = np.array([f"level{code}" for code in range(count)], dtype=object)
        frame[f"text{i}"] = pd.Series(names[codes]).mask(rng.random(rows) < 0.01)
    return frame, signal > signal.quantile(0.76)
