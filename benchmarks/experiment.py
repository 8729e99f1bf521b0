"""The function that is swept. It stands alone, so that a worker need import nothing for it."""


def experiment(a: int, b: int, seed: int) -> float:
    return a / (1 + b) + seed
