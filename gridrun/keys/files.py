"""The state of files and folders, and which strings name them."""

import glob
import os
import re
import stat
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import cached_property

from xxhash import xxh3_128

from gridrun.keys.digests import digest

ABSENT = "absent"
FOLDER = "folder"
UNKNOWN = "unknown"  # a state that never holds

_LARGE_FOLDER = 256 * 2**20  # beyond this many bytes, sizes and times stand for contents
_CODE_ENDINGS = (".py", ".pyc", ".ipynb")
_TOOL_FOLDER_MARKS = {"pyvenv.cfg", "CACHEDIR.TAG"}
_TOOL_FOLDERS = ("__pycache__", "store.gridrun")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{0,11}$")
_LOCAL_URL = re.compile(r"^(?:file://|sqlite:///)")
_digests: dict[tuple[int, ...], str] = {}


def read_bytes(folder: str, name: str) -> bytes:
    """An optional file's contents."""
    try:
        with open(os.path.join(folder, name), "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def file_digest(path: str) -> str:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return FOLDER if stat.S_ISDIR(status.st_mode) else UNKNOWN
        signature = (status.st_dev, status.st_ino, *_stamp(status))
        if known := _digests.get(signature):
            return known
        # Within one tick of the file system's clock, a rewrite would leave the same times.
        tick = 0.05 if status.st_ctime_ns % 10**9 else 2.5
        settled = time.time() - status.st_ctime > tick
        hasher = xxh3_128()
        with open(path, "rb", buffering=0) as file:
            while block := file.read(min(status.st_size + 4096, 2**20)):
                hasher.update(block)
    except PermissionError:
        return "unreadable"
    except (OSError, ValueError):
        return ABSENT
    if settled:
        _digests[signature] = hasher.hexdigest()
    return hasher.hexdigest()


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def folder_contents(folder: str) -> dict[str, str]:
    """Digests of the data files under a folder, by relative name."""
    files = dict(_data_files(folder))
    if sum(status.st_size for status in files.values()) > _LARGE_FOLDER:
        return {name: digest(_stamp(status)) for name, status in files.items()}
    return {name: file_digest(os.path.join(folder, name)) for name in files}


def _data_files(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    seen = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or _TOOL_FOLDER_MARKS.intersection(names):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(it for it in subfolders if it[0] != "." and it not in _TOOL_FOLDERS)
        for name in names:
            if name[0] != "." and not name.endswith(_CODE_ENDINGS):
                path = os.path.join(parent, name)
                try:
                    yield path[len(folder) :].lstrip(os.sep), os.stat(path)
                except OSError:  # a dangling link, or deleted meanwhile
                    continue


def is_broad(folder: str) -> bool:
    """Whether a folder holds the work itself, as the project, home and temporary folders do."""
    script = getattr(sys.modules.get("__main__"), "__file__", None) or "."
    inside = os.path.join(os.path.realpath(folder), "")
    places = (".", script, os.path.expanduser("~"), tempfile.gettempdir())
    return any((os.path.realpath(place) + os.sep).startswith(inside) for place in places)


def files_called(folder: str, name: str) -> list[str]:
    """The files right in a folder that a name, or a bare extension, could stand for."""
    pattern = "*" * bool(_EXTENSION.match(name)) + glob.escape(name.lstrip("/\\"))
    matches = glob.glob(os.path.join(glob.escape(folder), pattern))
    return [it for it in matches if os.path.isfile(it) and not it.endswith(_CODE_ENDINGS)]


class PathFinder:
    """Picks paths out of strings, with no system call for an ordinary word or sentence."""

    @cached_property
    def _here(self) -> frozenset[str]:
        try:
            return frozenset(os.listdir())
        except OSError:
            return frozenset()

    @cached_property
    def _nested(self) -> re.Pattern[str]:
        """Finds, among strings joined by NULs, those that start with a folder that exists."""
        with os.scandir() as entries:
            starts = [entry.name for entry in entries if entry.is_dir()]
        choices = "|".join(map(re.escape, [*starts, ".", "..", "~", "file:", ""]))
        return re.compile(rf"\0((?:{choices}|[A-Za-z]:)[/\\][^\0]*)")

    def possible(self, text: str) -> str | None:
        """The path that one string names, or could name once a file appears."""
        if text in self._here:
            return text
        if len(text) > 1024 or "\n" in text or "\0" in text or not text.strip("./\\"):
            return None
        path = _LOCAL_URL.sub("", text)
        looks_like_one = "/" in path or os.sep in path or _EXTENSION.search(path)
        return path if looks_like_one and "://" not in path else None

    def existing(self, texts: Sequence[str]) -> set[str]:
        """Those of many strings that name something now."""
        found = set(self._here.intersection(texts))
        joined = "\0".join(["", *texts])
        nested = set(self._nested.findall(joined)) if "/" in joined or os.sep in joined else ()
        paths = list(filter(None, map(self.possible, nested)))
        parents = {path: os.path.expanduser(os.path.dirname(path)) for path in paths}
        real = set(filter(os.path.isdir, set(parents.values())))
        found.update(path for path in paths if parents[path] in real)
        return {path for path in found if os.path.exists(os.path.expanduser(path))}
