"""Format 1, spelled out without gridrun's own writers. Changing this needs a new format."""

import base64
import json
import struct
import zlib

import pytest
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

import gridrun
from tests.store.searches import TASKS, connect, contents, search, settle

RUN = "20250102-030405-00000abcdef"
CANDIDATES, FOLD = ["a" * 32, "b" * 32, "c" * 32], "f" * 32


def array(kind, code, values):
    data = base64.b64encode(struct.pack(f"<{len(values)}{code}", *values)).decode()
    return {"§": "array", "type": kind, "shape": [len(values)], "bytes": data}


def task(candidate, variant):
    return f"t:{candidate[:6]}{xxh3_128_hexdigest((candidate + FOLD).encode())}:{variant}"


WARNING = [["builtins.UserWarning", "builtins.Warning"], "take care", "model.py", 7, "model"]
FAILURE = ["fit", "ValueError: no", "Traceback", None]
RECORDS = {
    f"h:{RUN}": {
        "id": RUN,
        "started": 1735787045.0,
        "kind": "sweep",
        "subject": "experiment",
        "metrics": {},
        "lead": None,
        "estimator_type": None,
        "parts": {"numpy": "2.0"},
    },
    f"l:{RUN}:000000000": {
        "params": [{"a": 1}, {"a": {"§": "tuple", "items": [2, 3]}}, {"a": None}],
        "rows": [0, 1, 2],
        "labels": {},
        "candidate_keys": CANDIDATES,
        "splits": [0],
        "sizes": [],
        "fold_keys": [FOLD],
        "task_candidates": [0, 1, 2],
        "task_folds": [0, 0, 0],
        "reused": ["-:earlier:0", None, None],
    },
    f"e:{RUN}": {
        "status": "finished",
        "seconds": 4.5,
        "counts": {"total": 3, "cached": 1, "computed": 1, "failed": 1},
        "best": None,
    },
    task(CANDIDATES[0], "-:earlier:0"): [{"loss": 0.25}, None, 1.5, 0.5, 2.0],
    task(CANDIDATES[1], f"-:{RUN}:0"): [
        *[{"loss": 0.75, "curve": array("<f8", "d", [1.0, 0.5])}, None, 2.5, 0.0, 2.5],
        *[None, None, [WARNING], {}, False, False, False],
    ],
    task(CANDIDATES[2], f"!:{RUN}:0"): [
        *[{}, None, 0.125, 0.0, 0.125],
        *[None, FAILURE, [], {}, False, False, False],
    ],
}
SCHEMA = """
    CREATE TABLE Settings (key TEXT NOT NULL UNIQUE, value);
    CREATE TABLE Cache (
        rowid INTEGER PRIMARY KEY, key BLOB, raw INTEGER, store_time REAL, expire_time REAL,
        access_time REAL, access_count INTEGER DEFAULT 0, tag BLOB, size INTEGER DEFAULT 0,
        mode INTEGER DEFAULT 0, filename TEXT, value BLOB
    );
    CREATE UNIQUE INDEX Cache_key_raw ON Cache(key, raw);
"""


def framed(key):
    value = json.dumps(RECORDS[key]).encode()
    value = b"z" + zlib.compress(value) if key.startswith("l:") else value
    body = key.encode() + value
    checksum = xxh3_64_intdigest(body, len(key))
    return b"\xa7GR1" + struct.pack("<HQQ", len(key), len(value), checksum) + body


def write_store(cache, logged):
    root = cache / "store.gridrun"
    (root / "logs").mkdir(parents=True)
    (root / "FORMAT").write_bytes(b"1\n")
    (root / "logs" / f"{RUN}.log").write_bytes(b"".join(map(framed, logged)))
    with connect(root / "cache.db") as connection:
        connection.executescript(SCHEMA)
        rows = [(key, framed(key)) for key in RECORDS if key not in logged]
        connection.executemany(
            "INSERT INTO Cache (key, raw, mode, value) VALUES (?, 1, 1, ?)", rows
        )


@pytest.mark.filterwarnings("error::gridrun.CacheWarning")
@pytest.mark.parametrize("logged", [0, 4, 6])
def test_a_store_of_format_1_opens_and_takes_more(cache, logged):
    write_store(cache, list(RECORDS)[:logged])
    [listed] = gridrun.list_runs().itertuples()
    assert (listed.id, listed.status, listed.seconds, listed.total) == (RUN, "finished", 4.5, 3)
    assert search() == (0, [])
    settle(cache)
    assert search() == (TASKS, [])
    tasks = gridrun.load_run(RUN).tasks()
    assert list(tasks["a"][:2]) == [1, (2, 3)]
    assert list(tasks["status"]) == ["cached", "computed", "failed"]
    assert list(tasks["loss"][:2]) == [0.25, 0.75]
    assert list(tasks["fit_time"]) == [1.5, 2.5, 0.125]
    assert list(tasks["curve"][1]) == [1.0, 0.5]
    assert "take care" in str(tasks["warnings"][1])
    assert tasks["error"][2] == "ValueError: no"


def test_a_newer_format_is_left_untouched(cache):
    write_store(cache, list(RECORDS)[:3])
    (cache / "store.gridrun" / "FORMAT").write_bytes(b"2\n")
    before = contents(cache)
    reused, [said] = search()
    assert reused == 0 and "format 2" in said and "Upgrade" in said
    with pytest.warns(gridrun.CacheWarning):
        assert gridrun.list_runs().empty
    assert contents(cache) == before
