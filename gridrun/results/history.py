"""Past and live runs, read from the store without the code that made them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from gridrun.config import Cache, resolve
from gridrun.results.run import Run
from gridrun.store.folder import Store, locate
from gridrun.store.ledger import Counts, Header, load_endings, load_headers, load_ledger

if TYPE_CHECKING:
    import pandas as pd

_MOST_LISTED = 10


class Listed(NamedTuple):
    header: Header
    status: str
    counts: Counts
    seconds: float | None


def list_runs(cache: Cache | None = None) -> "pd.DataFrame":
    """List the stored runs, the latest first.

    Parameters
    ----------
    cache : bool or path, optional
        The cache to read. None means the configured one.

    Returns
    -------
    DataFrame
        The columns are `id`, `started` (in UTC), `kind`, `subject`, `status`, `seconds`, and the
        tasks: `total`, `cached`, `computed` and `failed`. A status is "finished", "out of time",
        "interrupted", "failed", "running" or "killed".
    """
    import pandas as pd

    runs = [] if resolve(cache=cache).cache is False else listed_runs(open_store(cache))
    rows = [
        (head.id, head.started, head.kind, head.subject, status, seconds, *vars(counts).values())
        for head, status, counts, seconds in runs
    ]
    columns = ["id", "started", "kind", "subject", "status", "seconds", *Counts.__annotations__]
    table = pd.DataFrame(rows, columns=columns).astype({"seconds": float})
    return table.assign(started=pd.to_datetime(table["started"], unit="s", utc=True))


def load_run(id: str | None = None, cache: Cache | None = None) -> Run:
    """Open a stored run. Of a live one, you get what it has done so far.

    Parameters
    ----------
    id : str, optional
        The run's id, or a start of it that no other id has. None means the latest run.
    cache : bool or path, optional
        The cache to read. None means the configured one.
    """
    store = open_store(cache)
    header = find_header(store, latest_first(store), id)
    status = _status_without_ending(store, header)
    return Run(load_ledger(store, header), status)


def open_store(cache: Cache | None) -> Store:
    folder = locate(resolve(cache=cache).cache)
    if folder is None:
        raise ValueError("With cache=False no run is stored. Pass cache=True or a folder.")
    return Store(folder)


def latest_first(store: Store) -> list[Header]:
    return sorted(load_headers(store), key=lambda header: (header.started, header.id), reverse=True)


def listed_runs(store: Store, most: int | None = None) -> list[Listed]:
    headers = latest_first(store)[:most]
    # Asked before the endings are read, so that a run which ends meanwhile is not taken as killed.
    statuses = [_status_without_ending(store, header) for header in headers]
    endings = load_endings(store)
    return [
        Listed(header, ending.status, Counts(**ending.counts), ending.seconds)
        if (ending := endings.get(header.id))
        else Listed(header, status, load_ledger(store, header).counts(), None)
        for header, status in zip(headers, statuses, strict=True)
    ]


def find_header(store: Store, headers: Sequence[Header], wanted: str | None) -> Header:
    if wanted is not None and not isinstance(wanted, str):
        kind = type(wanted).__name__
        raise TypeError(f"A run's id is a string, as in `list_runs()`, not of type {kind}.")
    if not headers:
        raise ValueError(
            f"The cache in {str(store.folder)!r} holds no run. Run a search, or name another cache."
        )
    if wanted is None:
        return headers[0]
    matches = [header for header in headers if header.id.startswith(wanted)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"Several runs start with {wanted!r}: {_ids(matches)}. Give more of it.")
    raise ValueError(f"Unknown run {wanted!r}. The runs are {_ids(headers)}.")


def _ids(headers: Sequence[Header]) -> str:
    older = len(headers) - _MOST_LISTED
    ids = ", ".join(header.id for header in headers[:_MOST_LISTED])
    return f"{ids} and {older} older ones" if older > 0 else ids


def _status_without_ending(store: Store, header: Header) -> str:
    return "running" if store.logs.is_live(header.id) else "killed"
