"""The three places where progress shows: a log, a terminal and a notebook."""

import html
import os
import sys
from contextlib import suppress
from typing import Any, NamedTuple

_BAR_WIDTH = 20
_ERASE_LINE = "\r\x1b[2K"


class Status(NamedTuple):
    done: int
    total: int
    words: str


def _write(text: str) -> None:
    # With stderr gone there is nowhere to complain, and the search matters more than its bar.
    if sys.stderr is not None:
        with suppress(OSError, ValueError):
            sys.stderr.write(text)
            sys.stderr.flush()


class Display:
    """Plain lines for a log, ever further apart."""

    quiet_for = 10.0

    def pause(self, elapsed: float) -> float:
        return min(max(elapsed / 2, 10), 300)

    def draw(self, status: Status) -> None:
        _write(f"gridrun: {status.words}\n")

    def note(self, line: str) -> None:
        _write(f"{line}\n")

    def finish(self, status: Status) -> None:
        self.draw(status)


class _Bar(Display):
    quiet_for = 0.0

    def pause(self, elapsed: float) -> float:
        return 0.1


class _TerminalBar(_Bar):
    """One line, drawn over itself. The cursor stays visible, so a kill leaves the terminal sane."""

    _line = ""

    def draw(self, status: Status) -> None:
        from rich.console import Console
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        console = Console(stderr=True, force_jupyter=False)
        with suppress(OSError, ValueError):  # rich would ask stdin first, which may be a file
            console.width = os.get_terminal_size(sys.stderr.fileno()).columns or console.width
        bar = ProgressBar(max(status.total, 1), status.done, min(_BAR_WIDTH, console.width // 8))
        parts = [(part.text, part.style or "") for part in console.render(bar)]
        line = Text.assemble(*parts, " ", status.words)
        line.truncate(console.width - 1, overflow="ellipsis")
        with console.capture() as captured:
            console.print(line, end="", soft_wrap=True)
        self._line = captured.get()
        _write(_ERASE_LINE + self._line)

    def note(self, line: str) -> None:
        _write(f"{_ERASE_LINE if self._line else ''}{line}\n{self._line}")

    def finish(self, status: Status) -> None:
        self.draw(status)
        _write("\n")


class _NotebookBar(_Bar):
    """A cell output that is replaced in place, which needs no widgets."""

    _handle: Any = None

    def draw(self, status: Status) -> None:
        bar = f'<progress value="{status.done}" max="{max(status.total, 1)}"></progress>'
        page = f'<div class="tex2jax_ignore mathjax_ignore">{bar} {html.escape(status.words)}</div>'
        bundle = {"text/plain": status.words, "text/html": page}
        if self._handle is None:
            self._handle = sys.modules["IPython.display"].display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)


def choose_display() -> Display:
    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _NotebookBar()
    try:
        is_terminal = sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is no stderr, or it is closed
        is_terminal = False
    return _TerminalBar() if is_terminal and os.environ.get("TERM") != "dumb" else Display()
