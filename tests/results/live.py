"""A sweep in another process, held in the middle of its work."""

import subprocess
import sys
from contextlib import contextmanager

SCRIPT = """
import sys
import gridrun

def square(n):
    if n == 3:
        print("waiting", flush=True)
        sys.stdin.readline()
    return n * n

gridrun.sweep(square, {"n": [int(n) for n in sys.argv[1:]]})
"""


def command(folder, *numbers):
    script = folder / "squares.py"
    script.write_text(SCRIPT)
    return [sys.executable, script, *map(str, numbers)]


@contextmanager
def held_sweep(folder):
    """It has done 1 and 2, and waits in 3 for a line on its stdin."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command(folder, 1, 2, 3), text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "waiting\n"
            yield process
        finally:
            process.kill()
