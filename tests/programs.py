"""Running a real script, and seeing what it prints and what it leaves behind."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil

PATIENCE = 180
PRELUDE = """\
import json, os, signal, sys, time, warnings
import numpy as np
from sklearn import model_selection
from sklearn.base import BaseEstimator
import gridrun
from tests.oracle import assert_same, check_search

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN

def say(topic, value=None):
    os.write(1, f"{topic} {json.dumps(value)}\\n".encode())
"""
# What a script does so that its workers are forked, or are started by loky.
STARTS = {
    "fork": "",
    "spawn": "import multiprocessing; multiprocessing.set_start_method('spawn')",
    "thread": "import threading; threading.Timer.daemon = True; threading.Timer(999, int).start()",
}


def wait_until(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return holds


class Program:
    """A script of several parts, in a session and with a temporary folder of its own."""

    def __init__(self, folder, *parts, env=None):
        home = folder / f"program-{os.urandom(4).hex()}"
        self.temporary, self._out, self._err = home / "tmp", home / "out", home / "err"
        self.temporary.mkdir(parents=True)
        (home / "script.py").write_text("\n".join([PRELUDE, *map(textwrap.dedent, parts)]))
        paths = os.pathsep.join([str(folder), str(Path(__file__).parent.parent)])
        env = os.environ | {"TMPDIR": str(self.temporary), "PYTHONPATH": paths} | (env or {})
        with self._out.open("ab") as out, self._err.open("ab") as err:
            self.process = subprocess.Popen(
                [sys.executable, home / "script.py"],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                cwd=folder,
                env=env,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.processes():
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.stdin.close()
        self.process.wait()

    @property
    def stderr(self):
        return self._err.read_text()

    def said(self, topic):
        """The values that the script and its workers have passed to `say`."""
        lines = (line.partition(" ") for line in self._out.read_text().split("\n")[:-1])
        return [json.loads(value) for name, _, value in lines if name == topic]

    def wait_for(self, topic, times=1):
        wait_until(lambda: len(self.said(topic)) >= times or self.process.poll() is not None)
        assert len(self.said(topic)) >= times, self.stderr

    def send(self, number, to_group=False):
        (os.killpg if to_group else os.kill)(self.process.pid, number)

    def finish(self, status=0):
        """Wait for the end, after which no process and no temporary file may be left."""
        assert self.process.wait(PATIENCE) == status, self.stderr
        assert wait_until(lambda: not self.processes(), 30), self.processes()
        assert not list(self.temporary.iterdir())
        return self

    def processes(self):
        found = []
        for pid in psutil.pids():
            with suppress(ProcessLookupError, PermissionError, psutil.NoSuchProcess):
                if os.getsid(pid) == self.process.pid:
                    process = psutil.Process(pid)
                    found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        return found


def run(folder, *parts, env=None):
    with Program(folder, *parts, env=env) as program:
        return program.finish()
