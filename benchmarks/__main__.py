"""Time gridrun beside its peers, and print one Markdown table per section."""

import argparse
import compileall
import platform
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from joblib import cpu_count

from benchmarks.datasets import FILES
from benchmarks.measuring import ROOT, Method, measure
from benchmarks.record import Record, fault
from benchmarks.rows import Row
from benchmarks.sections import MODULES, load_section
from benchmarks.tables import LEGEND, markdown


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", default=["headline"], metavar="ROW",
        help=f"a workload, SECTION/ROW, 'all', or a section: {', '.join(MODULES)}")  # fmt: skip
    add("--data", type=Path, help=f"the folder of {', '.join(FILES)}; else data is generated")
    add("--repeats", type=int, default=3, help="default: 3; 0 only prints what --json holds")
    add("--json", type=Path, help="merge the raw results into this file after every row")
    add("--only", action="append", metavar="CONTENDER", help="run only this one; may be repeated")
    add("--drop-slow", action="store_true", help="do not repeat a peer over 1.5× the fastest peer")
    add("--n-jobs", type=int, default=cpu_count(), help="default: all cores")
    add("--timeout", type=float, default=300, help="seconds for one process; default: 300")
    add("--list", action="store_true", help="print the chosen rows and their contenders")
    return parser


def select(names: list[str]) -> dict[str, Row]:
    """The rows that the names stand for, by `section/row`."""
    rows = {f"{name}/{row.name}": row for name in MODULES for row in load_section(name).rows}
    chosen: dict[str, Row] = {}
    for name in names:
        found = [
            key
            for key in rows
            if name in ("all", key, key.split("/")[0]) or key == f"headline/{name}"
        ]
        if not found:
            raise ValueError(f"There is no row {name!r}. Choose from: {', '.join(rows)}.")
        chosen |= {key: rows[key] for key in found}
    return chosen


def check(arguments: argparse.Namespace, rows: dict[str, Row]) -> None:
    contenders = sorted({name for row in rows.values() for name in row.contenders})
    if unknown := set(arguments.only or []).difference(contenders):
        raise ValueError(f"These rows have no {sorted(unknown)}. Choose from: {contenders}.")
    if arguments.data and (lost := [n for n in FILES if not (arguments.data / n).is_file()]):
        raise ValueError(f"{arguments.data} lacks {lost}. Add them, or leave out --data.")
    if arguments.json and not arguments.json.parent.is_dir():
        raise ValueError(f"The folder of {arguments.json} does not exist. Create it first.")
    if arguments.n_jobs < 1 or arguments.repeats < 0:
        raise ValueError("--n-jobs must be 1 or more, and --repeats 0 or more.")


def conditions(row: Row, method: Method) -> dict[str, Any]:
    machine = (
        f"{platform.system()} {platform.machine()}, {cpu_count()} cores, "
        f"Python {platform.python_version()}, scikit-learn {version('scikit-learn')}"
    )
    generated = row.needs_files and method.data is None
    return {"machine": machine, "n_jobs": method.n_jobs, "generated": generated}


def run(rows: dict[str, Row], arguments: argparse.Namespace, record: Record) -> None:
    data = arguments.data and arguments.data.resolve()
    method = Method(
        arguments.repeats, arguments.n_jobs, data,
        arguments.only, arguments.drop_slow, arguments.timeout,
    )  # fmt: skip
    # Installed packages come with their bytecode, and a checkout does not.
    for package in ("gridrun", "benchmarks"):
        compileall.compile_dir(ROOT / package, quiet=1)
    for name, row in rows.items():
        if samples := measure(name.split("/")[0], row, method):
            record.merge(name, conditions(row, method), samples)
            if arguments.json:
                record.save(arguments.json)


def report(record: Record) -> int:
    """Print the tables, and return the exit status."""
    used = (entry["conditions"] for entry in record.rows.values())
    machines = sorted({f"{each['machine']}, `n_jobs={each['n_jobs']}`." for each in used})
    tables = (markdown(load_section(name), record) for name in MODULES)
    print(*machines, LEGEND + "\n", *filter(None, tables), sep="\n")
    faults = {name: fault(entry["samples"]) for name, entry in record.rows.items()}
    for name in filter(faults.get, faults):
        print(f"FAILED {name}: {faults[name]}", file=sys.stderr)
    return int(any(faults.values()))


def main(command_line: list[str] | None = None) -> int:
    parser = make_parser()
    arguments = parser.parse_args(command_line)
    try:
        rows = select(arguments.rows)
        check(arguments, rows)
    except ValueError as error:
        parser.error(str(error))
    if arguments.list:
        print(*(f"{name}: {', '.join(row.contenders)}" for name, row in rows.items()), sep="\n")
        return 0
    record = Record.load(arguments.json)
    if arguments.repeats:
        run(rows, arguments, record)
    return report(Record({name: record.rows[name] for name in rows if name in record.rows}))


if __name__ == "__main__":
    sys.exit(main())
