import io
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

import gridrun

SLOW_SWEEP = r"""
import time
import gridrun

def nap(n, word):
    time.sleep({seconds})
    return n

run = gridrun.sweep(nap, {{"n": range(6), "word": ["[red]<i>\x1b[5m"]}}, progress={mode!r})
"""


def double(n):
    if n == 2:
        raise ValueError("not two")
    return 2 * n


@pytest.mark.parametrize("mode", ["auto", False])
def test_short_work_is_quiet(mode, capfd):
    gridrun.sweep(double, {"n": [0, 1]}, progress=mode)
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("ignore")
def test_a_log_gets_plain_lines_on_stderr(capfd):
    gridrun.sweep(double, {"n": [0]})
    threads = threading.active_count()
    gridrun.sweep(double, {"n": [0, 1, 2, 3]}, progress=True)
    out, err = capfd.readouterr()
    assert (out, threading.active_count()) == ("", threads)
    last = r"gridrun: 4/4 tasks, 1 reused, 1 failed; took .*; best 6.0000 with n=3"
    assert re.fullmatch(last, err.splitlines()[-1])
    assert "\r" not in err


def test_a_closed_stderr_does_not_stop_the_work(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    sys.stderr.close()
    assert gridrun.sweep(double, {"n": [0, 1]}, progress=True).counts.computed == 2


def test_a_terminal_gets_one_line_that_is_redrawn(tmp_path):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    script = tmp_path / "slow.py"
    script.write_text(SLOW_SWEEP.format(seconds=0.6, mode="auto"))
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 110))
    environment = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}
    process = subprocess.Popen(
        [sys.executable, script], stdout=subprocess.PIPE, stderr=terminal, env=environment
    )
    os.close(terminal)
    received = b""
    with open(reader, "rb", buffering=0) as screen, suppress(OSError):  # Linux's end of a terminal
        while chunk := screen.read(4096):
            received += chunk
    assert (process.communicate()[0], process.returncode) == (b"", 0)
    shown = received.decode()
    assert shown.count("\n") == 1
    assert "\x1b[5m" not in shown
    frames = re.sub(r"\x1b\[[\d;]*\w", "", shown).strip().split("\r")
    assert any(re.search(r"━.* [1-5]/6 tasks; .* left", frame) for frame in frames)
    assert "6/6 tasks" in frames[-1]
    assert r"best 5.0000 with n=5, word=[red]<i>\x1b[5m" in frames[-1]
    assert max(map(len, frames)) < 110


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """Runs a cell in a real kernel, and returns the type and content of each of its outputs."""
    manager = pytest.importorskip("jupyter_client.manager")
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    kernel, client = manager.start_new_kernel()

    def execute(cell):
        messages = []
        reply = client.execute_interactive(cell, output_hook=messages.append, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        outputs = ((message["msg_type"], message["content"]) for message in messages)
        return [output for output in outputs if output[0] not in ("status", "execute_input")]

    yield execute
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


def test_a_notebook_gets_a_bar_a_table_and_one_picture(notebook):
    kinds, contents = zip(*notebook(SLOW_SWEEP.format(seconds=0.25, mode=True)), strict=True)
    assert kinds[0] == "display_data"
    assert set(kinds[1:]) == {"update_display_data"}
    last = contents[-1]["data"]["text/html"]
    assert '<progress value="6" max="6">' in last
    assert "[red]&lt;i&gt;" in last

    [(_, result)] = notebook("run")
    assert "<table>" in result["data"]["text/html"]
    pictures = [c for _, c in notebook("run.plot()") if "image/png" in c.get("data", {})]
    assert len(pictures) == 1
