"""Run a row's contenders in turn, each in a new process."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.record import Sample, Samples, fastest_peer, median_seconds
from benchmarks.rows import GRIDRUN, Row

ROOT = Path(__file__).parent.parent
FAR_SLOWER = 1.5


@dataclass(frozen=True)
class Method:
    repeats: int
    n_jobs: int
    data: Path | None
    contenders: list[str] | None
    drop_slow: bool
    timeout: float


def measure(section: str, row: Row, method: Method) -> Samples:
    running = [name for name in row.contenders if name in (method.contenders or row.contenders)]
    samples: Samples = {name: [] for name in running}
    with TemporaryDirectory(prefix="gridrun-benchmark-") as folder:
        trial = Trial(section, row, method, Path(folder))
        for repeat in range(1 if row.once else method.repeats):
            # Each repeat starts with another contender, so that none always follows the same one.
            turn = repeat % max(len(running), 1)
            for name in running[turn:] + running[:turn]:
                sample = trial.sample(name)
                samples[name].append(sample)
                outcome = sample.get("error") or f"{sample['seconds']:.3f} s"
                print(f"{section}/{row.name}, {name}: {outcome}", file=sys.stderr)
            running = [name for name in running if goes_on(name, samples, method)]
    return samples


def goes_on(name: str, samples: Samples, method: Method) -> bool:
    seconds, fastest = median_seconds(samples[name]), fastest_peer(samples)
    if seconds is None:
        return False
    if name == GRIDRUN or fastest is None or not method.drop_slow:
        return True
    return seconds <= FAR_SLOWER * fastest


@dataclass(frozen=True)
class Trial:
    """Starts the processes of one row."""

    section: str
    row: Row
    method: Method
    folder: Path

    def sample(self, contender: str) -> Sample:
        """One run, on an empty cache or on a fresh copy of the primed one."""
        scratch = self.folder / "scratch"
        primed = self.folder / f"primed{self.row.contenders.index(contender)}"
        if not primed.exists():
            scratch.mkdir()
            needs_priming = self.row.primer and contender in self.row.primed
            priming = self.run(contender, scratch, prime=True) if needs_priming else {}
            scratch.rename(primed)
            if "error" in priming:
                return priming
        shutil.copytree(primed, scratch)
        sample = self.run(contender, scratch, prime=False)
        shutil.rmtree(scratch)
        return sample

    def run(self, contender: str, scratch: Path, *, prime: bool) -> Sample:
        answer, log = self.folder / "answer.json", self.folder / "log"
        order = {
            "section": self.section,
            "row": self.row.name,
            "contender": contender,
            "n_jobs": self.method.n_jobs,
            "data": self.method.data,
            "scratch": scratch,
            "answer": answer,
            "prime": prime,
        }
        command = [sys.executable, "-m", "benchmarks.contender", json.dumps(order, default=str)]
        environment = {**os.environ, "GRIDRUN_CACHE": str(scratch / "cache")}
        with log.open("w") as output:
            process = psutil.Popen(command, cwd=ROOT, env=environment, stdout=output, stderr=output)
            try:
                peak = self.wait(process)
            except subprocess.TimeoutExpired:
                return {"error": f"over {self.method.timeout:g} s"}
            finally:
                end_family(process)
        if process.returncode:
            print(log.read_text(errors="replace")[-3000:], file=sys.stderr)
            return {"error": "failed"}
        sample: Sample = json.loads(answer.read_text())
        return sample | ({"peak_bytes": peak} if peak else {})

    def wait(self, process: psutil.Popen) -> int:
        """Wait for the process; return its family's peak memory if the row watches it."""
        deadline, peak = time.monotonic() + self.method.timeout, 0
        while process.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(process.args, self.method.timeout)
            if self.row.watch_memory:
                peak = max(peak, memory_of_family(process))
            time.sleep(0.05)
        return peak


def family(process: psutil.Process) -> list[psutil.Process]:
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def end_family(process: psutil.Process) -> None:
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            member.kill()


def memory_of_family(process: psutil.Process) -> int:
    """PSS counts a shared page once. Only Linux has it; elsewhere shared pages are left out."""
    total = 0
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            memory = member.memory_full_info()
            total += getattr(memory, "pss", memory.uss)
    return total
