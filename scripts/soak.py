"""Kill searches and their workers at random, several on one cache, and count what goes wrong.

Each round starts three searches over new candidates and old ones, and strikes each once. Then the
same search runs undisturbed, and must not compute again any result that was owed to the store.
"""

import argparse
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from sklearn import model_selection
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gridrun
from gridrun import GridSearchCV

SEARCHES, NEW, OLD, FOLDS = 3, 8, 3, 3
SECONDS_OF_WORK = 1.3  # in each search
LATEST_STRIKE = 1.5
GRACE = 1.0  # a result this young may be lost with its process
PATIENCE = 60.0
STRIKES = ["parent", "group", "worker"]
SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]
FAULTS = ["wrong scores", "lost results", "processes left", "temporary files left", "errors"]

X, y = make_regression(60, 4, noise=5, random_state=0)
MODEL = make_pipeline(StandardScaler(), Ridge())
DRIVER = os.getsid(0)


def tell(*words):
    """Add to the journal, which is every search's standard output."""
    os.write(1, " ".join(map(str, (os.getsid(0), time.time(), *words))).encode() + b"\n")


def scorer(model, X, y):
    if os.getsid(0) != DRIVER:  # the undisturbed search has no need to last
        time.sleep(SECONDS_OF_WORK / (NEW * FOLDS))
    score = model.score(X, y)
    tell("scored", f"{model[-1].alpha}/{y[0]}")
    return score


def split_scores(search):
    return np.array([search.cv_results_[f"split{fold}_test_score"] for fold in range(FOLDS)])


def search(alphas, n_jobs, may_crash):
    grid, settings = {"ridge__alpha": alphas}, {"cv": FOLDS, "refit": False}
    with warnings.catch_warnings(record=True, action="always") as caught:
        ours = GridSearchCV(MODEL, grid, scoring=scorer, n_jobs=n_jobs, progress=False, **settings)
        scores = split_scores(ours.fit(X, y))
    right = split_scores(model_selection.GridSearchCV(MODEL, grid, **settings).fit(X, y))
    crashed = min(may_crash, ours.run_.counts.failed, np.isnan(scores).sum())
    tell("finished", (scores != right).sum() - crashed)
    for warning in caught:
        if warning.category is gridrun.CacheWarning:
            tell("warned", warning.message)


def run_search(journal, *arguments, disturbed=True, start="fork"):
    if disturbed:
        os.setsid()
    os.dup2(os.open(journal, os.O_WRONLY | os.O_APPEND), 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    multiprocessing.set_start_method(start, force=True)
    try:
        search(*arguments)
    except Exception:
        tell("error", repr(traceback.format_exc()))


def fork(*arguments, **options):
    context = multiprocessing.get_context("fork")
    process = context.Process(target=run_search, args=arguments, kwargs=options)
    process.start()
    return process


@dataclass
class Victim:
    process: multiprocessing.Process
    strike: str
    number: signal.Signals
    due: float
    struck: float = float("inf")

    def hit(self, draw):
        time.sleep(max(0, self.due - time.time()))
        pid = self.process.pid
        while self.process.is_alive() and os.getsid(pid) != pid:
            time.sleep(0.001)
        if not self.process.is_alive():
            return False
        workers = [each for each in members({pid}) if each.pid != pid]
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            self.struck = time.time()
            if self.strike != "worker":
                (os.killpg if self.strike == "group" else os.kill)(pid, self.number)
                return True
            if workers:
                draw.choice(workers).kill()
                return True
        return False


def members(sessions):
    found = []
    for pid in psutil.pids():
        with suppress(ProcessLookupError, PermissionError, psutil.NoSuchProcess):
            if os.getsid(pid) in sessions and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                found.append(psutil.Process(pid))
    return found


class Soak:
    def __init__(self, folder, seed):
        self.journal, self.temporary = folder / "journal", folder / "tmp"
        self.temporary.mkdir()
        os.environ["GRIDRUN_CACHE"] = str(folder / "cache")
        os.environ["TMPDIR"] = tempfile.tempdir = str(self.temporary)
        self.draw = random.Random(seed)
        self.alphas = []
        self.owed = set()  # tasks that must never be computed again
        self.tally = Counter(dict.fromkeys(FAULTS, 0))

    def play_round(self):
        old = self.draw.sample(self.alphas, min(OLD, len(self.alphas)))
        new = [len(self.alphas) + number + 1 for number in range(NEW + SEARCHES)]
        self.alphas += new
        self.journal.write_text("")
        victims = [self._victim(old + self.draw.sample(new, NEW)) for _ in range(SEARCHES)]
        for victim in sorted(victims, key=lambda victim: victim.due):
            kind = "workers killed" if victim.strike == "worker" else "searches signalled"
            self.tally[kind] += victim.hit(self.draw)
        self._await(victims)
        self._audit({victim.process.pid: victim.struck for victim in victims})
        self.resume(old + new)

    def resume(self, alphas):
        self.journal.write_text("")
        process = fork(self.journal, alphas, 1, False, disturbed=False)
        process.join()
        self.tally["errors"] += process.exitcode != 0
        self._audit({})

    def _victim(self, alphas):
        strike = self.draw.choice(STRIKES)
        n_jobs = 2 if strike == "worker" else self.draw.choice([1, 2])
        # A new interpreter takes seconds, so loky starts the workers of only a few.
        start = "spawn" if self.draw.random() < 0.03 else "fork"
        process = fork(self.journal, alphas, n_jobs, strike == "worker", start=start)
        delay = self.draw.uniform(0, LATEST_STRIKE / (2 if strike == "worker" else 1))
        return Victim(process, strike, self.draw.choice(SIGNALS), time.time() + delay)

    def _await(self, victims):
        sessions, deadline = {victim.process.pid for victim in victims}, time.time() + PATIENCE
        while (left := members(sessions)) and time.time() < deadline:
            time.sleep(0.02)
        self.tally["processes left"] += len(left)
        for process in left:
            process.kill()
        for victim in victims:
            victim.process.join()
        self.tally["temporary files left"] = len(list(self.temporary.iterdir()))

    def _audit(self, strikes):
        owed = set()
        for line in self.journal.read_text().splitlines():
            session, when, event, detail = line.split(" ", 3)
            if event == "scored":
                self.tally["lost results"] += detail in self.owed
                self.tally["tasks computed"] += 1
                struck = strikes.get(int(session), float("inf"))
                if float(when) < struck - GRACE:
                    self.tally["results a second old at a strike"] += struck < float("inf")
                    owed.add(detail)
            elif event == "finished":
                self.tally["wrong scores"] += int(detail)
                self.tally["searches finished"] += 1
            else:
                self.tally["errors" if event == "error" else "cache warnings"] += 1
                print(detail, file=sys.stderr)
        self.owed |= owed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments, started = parser.parse_args(), time.time()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    # Imports and lazy set-up happen once, here, and not in every fork.
    GridSearchCV(MODEL, {"ridge__alpha": [1, 2]}, cache=False).fit(X, y)
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Path(folder), arguments.seed)
        for _ in range(arguments.rounds):
            soak.play_round()
        soak.resume(soak.alphas)
    print(f"{arguments.rounds} rounds in {time.time() - started:.0f} s")
    for name, count in soak.tally.items():
        print(f"{count:8,} {name}")
    return any(soak.tally[fault] for fault in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
