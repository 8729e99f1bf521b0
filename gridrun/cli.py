"""The command line. Each command imports what it needs, so that the light ones answer at once."""

import os
import re
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from gridrun.store.folder import Store

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_ROWS_SHOWN = 20

CacheOption = Annotated[
    Path | None,
    Option("--cache", help="The cache folder. By default GRIDRUN_CACHE, else your own."),
]
RunArgument = Annotated[
    str | None, Argument(help="A run's id, or the start of one. By default the latest run.")
]
MetricOption = Annotated[str | None, Option(help="The metric to rank by.")]


class _App(typer.Typer):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Outside typer, which would rewrite the script's traceback and its exit on Ctrl-C.
        match [] if args or "args" in kwargs else sys.argv[1:]:
            case ["run", script, *arguments] if os.path.isfile(script):
                return run(script, arguments)
        return super().__call__(*args, **kwargs)


_PLAIN: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None}
app = _App(
    help="Look at gridrun's searches, look after its cache, or run a script on it.",
    add_completion=False,
    pretty_exceptions_enable=False,
    **_PLAIN,
)
cache_app = typer.Typer(help="Inspect, check or shrink the cache.", **_PLAIN)
app.add_typer(cache_app, name="cache")


@app.command()
def runs(
    limit: Annotated[int, Option("--limit", "-n", min=0, help="How many; 0 for all.")] = 20,
    cache: CacheOption = None,
) -> None:
    """List past and live runs, the latest first."""
    from gridrun.results import text
    from gridrun.results.history import listed_runs

    with _opened(cache) as store:
        rows = [
            [
                header.id,
                text.moment(header.started),
                status,
                "" if seconds is None else text.duration(seconds),
                text.tally(counts),
                text.printable(f"{header.kind} of {header.subject}", 70),
            ]
            for header, status, counts, seconds in listed_runs(store, limit or None)
        ]
    titles = ["id", "started", "status", "took", "tasks", "what"]
    _say(text.aligned([titles, *rows], right=[3]) if rows else f"No runs in {store.folder}.")


@app.command()
def show(
    run: RunArgument = None,
    metric: MetricOption = None,
    top: Annotated[
        int | None, Option(min=1, help="How many candidates. By default 20; all in CSV and JSON.")
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print the table as CSV.")] = False,
    json: Annotated[bool, Option("--json", help="Print the run as JSON.")] = False,
    cache: CacheOption = None,
) -> None:
    """Show the candidates and failures of a past or live run."""
    from gridrun.results.history import load_run

    if csv and json:
        raise typer.BadParameter("Choose one of --csv and --json.")
    with _opened(cache) as store:
        overview = load_run(run, store.folder)._overview(metric)
    if csv or json:
        _say(overview.as_json(top) if json else overview.as_csv(top).removesuffix("\n"))
    else:
        _say(overview.as_text(top or _ROWS_SHOWN, tracebacks=True))


@app.command()
def report(
    run: RunArgument = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file. By default gridrun-<id>.html.")
    ] = None,
    metric: MetricOption = None,
    cache: CacheOption = None,
) -> None:
    """Write one HTML page about a run."""
    from gridrun.results.history import load_run

    with _opened(cache) as store:
        loaded = load_run(run, store.folder)
        _say(f"Wrote {loaded.report(output or f'gridrun-{loaded.id}.html', metric)}")


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    script: Annotated[str, Argument(help="A Python file.")],
    args: Annotated[list[str] | None, Argument(help="Passed to the script as they are.")] = None,
) -> None:
    """Run an unedited scikit-learn script on gridrun."""
    from gridrun.script import run_script

    if not os.path.isfile(script):
        raise typer.BadParameter(f"There is no file {script!r}.", param_hint="SCRIPT")
    run_script(script, args or [])


@cache_app.command()
def info(cache: CacheOption = None) -> None:
    """Show where the cache is and how much it holds."""
    from gridrun.results import text
    from gridrun.store.upkeep import contents

    with _opened(cache) as store:
        found = contents(store)
    rows = [
        ["Folder", text.printable(str(store.folder))],
        ["Runs", f"{found.runs:,}" + (f" ({found.live_runs} running)" if found.live_runs else "")],
        ["Task results", f"{found.tasks:,}"],
        ["Size", text.size(found.size)],
    ]
    _say(text.aligned(rows))


@cache_app.command()
def verify(
    repair: Annotated[
        bool, Option("--repair", help="Rebuild a damaged cache from its sound records.")
    ] = False,
    cache: CacheOption = None,
) -> None:
    """Check every record. The exit status is 1 if there is damage."""
    from gridrun.results import text
    from gridrun.store import upkeep

    with _opened(cache) as store:
        verdict = upkeep.verify(store)
        if verdict.problems and repair:
            store.repair(verdict.problems[0])
            verdict = upkeep.verify(store)
    _say(f"{text.counted(verdict.sound_records, 'sound record')} in {store.folder}.")
    for problem in verdict.problems:
        _say(f"Damage: {text.printable(problem)}.")
    if verdict.problems:
        _say("A damaged result is never used. `gridrun cache verify --repair` clears it away.")
        raise typer.Exit(1)


@cache_app.command()
def prune(
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Runs that ended this long ago: 12h, 30d, 8w.")
    ] = None,
    run: Annotated[
        list[str] | None, Option(metavar="ID", help="This run. It can be given several times.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    cache: CacheOption = None,
) -> None:
    """Remove runs, and the results that no other run uses."""
    from gridrun.results import text
    from gridrun.results.history import find_header, latest_first
    from gridrun.store import upkeep

    def told(pruning: upkeep.Pruning) -> str:
        runs, size = text.counted(len(pruning.run_ids), "run"), text.size(pruning.size)
        return f"{runs} and {text.counted(pruning.tasks, 'task result')} ({size})"

    if older_than is None and not run:
        raise typer.BadParameter("Say what to remove, with --older-than AGE or --run ID.")
    before = None if older_than is None else time.time() - _seconds(older_than)
    with _opened(cache) as store:
        headers = latest_first(store)
        run_ids = [find_header(store, headers, wanted).id for wanted in run or []]
        if live := [run_id for run_id in run_ids if store.logs.is_live(run_id)]:
            raise ValueError(f"Run {live[0]} is still running. Stop it, or let it end.")
        planned = upkeep.plan_pruning(store, upkeep.Selection(run_ids, before))
    if not planned.keys and not planned.draws:
        return _say("There is nothing to remove.")
    _say("\n".join([f"This would remove {told(planned)}.", *planned.run_ids]))
    if not dry_run and (yes or typer.confirm("Remove them?", abort=True)):
        with _opened(cache) as store:
            _say(f"Removed {told(upkeep.prune(store, upkeep.Selection(run_ids, before)))}.")
    return None


def _seconds(age: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", age)
    if not found:
        message = f"Got {age!r}. Give a number and one of the units s, m, h, d and w, as in 30d."
        raise typer.BadParameter(message, param_hint="--older-than")
    return float(found[1]) * _SECONDS[found[2]]


def _say(words: str, err: bool = False) -> None:
    """Print, spelling out the characters that the stream's encoding lacks."""
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    typer.echo(words.encode(encoding, "backslashreplace").decode(encoding), err=err)


@contextmanager
def _opened(cache: Path | None) -> Iterator["Store"]:
    """The store, with what goes wrong told in one line instead of a traceback."""
    from gridrun.results.history import open_store
    from gridrun.results.text import printable
    from gridrun.store.database import Busy, Damaged

    remedies = {
        Busy: "The cache is busy ({}). Try again later.",
        Damaged: "The cache is damaged ({}). Run `gridrun cache verify --repair`.",
    }
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}", err=True)
            store = open_store(cache)
            if not store.readable:  # its warning has said why
                raise typer.Exit(1)
            yield store
    except (ValueError, OSError, ImportError, Busy, Damaged) as error:
        message = remedies.get(type(error), "{}").format(error)
        _say(f"Error: {printable(message)}", err=True)
        raise typer.Exit(1) from error
