"""One call of a public name: look up, run what is missing, store, and keep the ledger."""

import os
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from types import TracebackType
from typing import Protocol, Self

import numpy as np

from gridrun.config import Options, resolve
from gridrun.engine import warned
from gridrun.engine.backlog import Backlog
from gridrun.engine.batch import Batch
from gridrun.engine.draw import Draw
from gridrun.engine.hooks import mark_caller
from gridrun.engine.jobs import Assignment, CodeCheck, Outcome, Work
from gridrun.engine.lookup import Lookup
from gridrun.engine.plan import Task, make_plan
from gridrun.engine.scheduler import POLL_SECONDS, Order, Scheduler
from gridrun.engine.watch import Surroundings, current_watch
from gridrun.keys import Fingerprinter, Reads, note_reads, restate_variables, unwatched
from gridrun.store.codec import Unstorable
from gridrun.store.folder import CacheWarning, Store, locate
from gridrun.store.ledger import Ending, Header, Ledger, save_ending, save_header, save_listing
from gridrun.store.records import Record, variant
from gridrun.workers.choice import Staffing
from gridrun.workers.contract import Code, Workers
from gridrun.workers.inline import InProcess
from gridrun.workers.parcels import Parcel
from gridrun.workers.processes import Processes

_LONG_WORK = 5.0


class Observer(Protocol):
    def update(self, seconds_left: float | None) -> None: ...

    def note(self, text: str) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Call:
    header: Header
    identity: str | None  # equal for the same call made again
    options: Options
    n_jobs: int | None
    fingerprinter: Fingerprinter
    unfingerprinted: Sequence[str]  # grows as candidates are proposed
    observer: Callable[[Ledger], Observer]
    dry: bool = False  # only look


@dataclass
class Ticket:
    """A submitted batch. `records` fills as its tasks finish."""

    batch: Batch
    records: list[Record | None]
    prefixes: list[str]
    repeats: list[int]
    missing: list[Task]

    pending: int = 0


def new_run_id() -> str:
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond:05x}{os.urandom(3).hex()}"


class Session:
    def __init__(self, call: Call) -> None:
        self.call, options = call, call.options
        self.ledger = Ledger(call.header)
        self.best: int | None = None
        self._started = self._ticked = time.monotonic()
        self._deadline = self._started + (options.time_budget or np.inf)
        self._staffing = Staffing(call.n_jobs, must_kill=options.timeout is not None)
        self._enclosing = current_watch.get()
        mark_caller()
        self._observer = call.observer(self.ledger)
        self._scheduler: Scheduler | None = None
        self._waiting_workers: tuple[float, Workers] | None = None
        self._repeats: dict[str, int] = {}
        self._complaints: set[str] = set()
        self._advice: str | None = None
        self._advised = False
        with unwatched():
            folder = locate(options.cache)
            # The enclosing search warns of the cache that they share.
            quiet = bool(self._enclosing) and options.cache == resolve().cache
            run_id = None if call.dry else call.header.id
            self.store = Store(folder, run_id, quiet) if folder else None
            self.draw = Draw(self.store, call.identity)
        self.lookup = Lookup(self.store, self.draw.slots(), options.timeout)

    def __enter__(self) -> Self:
        return self

    @property
    def cores(self) -> int:
        """Of this machine, that the call may use."""
        return self._staffing.size

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def look_up(self, batch: Batch) -> Ticket:
        listing = batch.listing
        prefixes, repeats = listing.prefixes(), []
        for prefix in prefixes:
            self._repeats[prefix] = repeat = self._repeats.get(prefix, -1) + 1
            repeats.append(repeat)
        with unwatched():
            found = self.lookup.find(batch, prefixes, repeats)
        listing.reused = [None] * len(prefixes)
        records: list[Record | None] = [None] * len(prefixes)
        for task in () if batch.must_run else found:
            listing.reused[task], records[task] = found[task]
        tasks = zip(listing.task_candidates, listing.task_folds, strict=True)
        missing = [Task(task, *pair) for task, pair in enumerate(tasks) if records[task] is None]
        return Ticket(batch, records, prefixes, repeats, missing, len(missing))

    def submit(self, batch: Batch) -> Ticket:
        ticket = self.look_up(batch)
        if self.store and not self._enclosing:
            if not self.ledger.listings:
                self.call.header.parts |= self.call.fingerprinter.parts
                save_header(self.store, self.call.header)
            save_listing(self.store, self.call.header.id, len(self.ledger.listings), batch.listing)
        self.ledger.listings.append(batch.listing)
        self.ledger.records.append(ticket.records)
        for task, record in enumerate(ticket.records):
            if record:
                self._announce(batch, task, Outcome(record))
        if ticket.missing and not self.out_of_time:
            with unwatched():
                self._schedule(ticket)
        return ticket

    def wait(self, *tickets: Ticket) -> bool:
        """Run tasks until these batches are whole, or the time is up. Says which."""
        state = np.random.get_state(legacy=False)
        while self._scheduler and any(ticket.pending for ticket in tickets):
            now = time.monotonic()
            if now >= self._deadline:
                break
            if self._waiting_workers and now >= self._waiting_workers[0]:
                self._scheduler.replace_workers(self._waiting_workers[1])
                self._waiting_workers = None
            if now - self._ticked >= POLL_SECONDS:
                self._tick(self._scheduler, now)
            self._scheduler.advance(min(POLL_SECONDS, self._deadline - now))
        warned.replay([])
        if state["has_gauss"]:  # lending the global generator's place to a task has dropped it
            np.random.set_state(state)
        return not any(ticket.pending for ticket in tickets)

    def dismiss_workers(self, reusable: bool = True) -> None:
        """Free the workers' cores and memory. Called before a refit, and at the end."""
        if self._scheduler:
            if reusable:
                self._scheduler.finish_reporting()
            # A worker's cached loader might hold a file's old content in the next call.
            read_files = any(record.reads for record in self._records())
            self._scheduler.workers.close(reusable and not read_files)
        if self._waiting_workers:
            self._waiting_workers[1].close(reusable)
        self._scheduler = self._waiting_workers = None

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        interrupted = error is not None and not isinstance(error, Exception)
        self.dismiss_workers(reusable=error is None)
        self._observer.close()
        if self.call.dry:
            self.draw.rewind()
            return
        counts, records = self.ledger.counts(), self._records()
        status = "finished" if len(records) == counts.total else "out of time"
        status = "interrupted" if interrupted else "failed" if error else status
        seconds = time.monotonic() - self._started
        self.ledger.ending = Ending(status, seconds, vars(counts), self.best)
        saved = bool(self.store and self.store.all_saved)
        with unwatched():
            if status == "finished" or (status == "failed" and len(records) == counts.total):
                self.draw.finish(any(record.used_global_generator for record in records))
            else:
                self.draw.leave_open()
            if self.store:
                if self.ledger.listings and not self._enclosing:
                    save_ending(self.store, self.call.header.id, self.ledger.ending)
                self.store.close(hurry=interrupted)
        if self._enclosing:
            for record in records:
                note_reads(record.reads)
            unrepeatable = status != "finished" or self.draw.proposals_drew
            self._enclosing.entropy.sources += unrepeatable or any(
                record.used_entropy or (record.failure and record.failure.stage != "fit")
                for record in records
            )
        elif isinstance(error, KeyboardInterrupt):
            kept = f"{counts.cached + counts.computed} of {counts.total} tasks are saved"
            news = f"{kept}; run it again to go on" if saved else "results are not being saved"
            print(f"gridrun: interrupted. {news[0].upper()}{news[1:]}.", file=sys.stderr)

    def complain(self, problem: str) -> None:
        """Warn, once, that some results cannot be stored."""
        if self.store and problem not in self._complaints:
            self._complaints.add(problem)
            warnings.warn(f"gridrun runs this uncached: {problem}", CacheWarning, stacklevel=4)

    def _records(self) -> list[Record]:
        return [record for records in self.ledger.records for record in records if record]

    def _schedule(self, ticket: Ticket) -> None:
        batch, call = ticket.batch, self.call
        work, parcels, placements, in_order, quick = batch.arrange(ticket.missing)
        if self.draw.proposals_drew or not quick:  # else it can wait until a task has drawn
            self.draw.save()
        ahead, planned, first = [], ticket.missing, ticket.missing[0].candidate
        if call.options.time_budget and placements[first].speculative and not self._records():
            # A whole family may outlast the budget, so one candidate goes ahead on its own.
            ahead = [task for task in planned if task.candidate == first]
            planned = [task for task in planned if task.candidate != first]
        plan = make_plan(planned, placements, in_order or bool(call.options.time_budget))
        cache = not self._staffing.on_cluster and call.options.cache
        nested = replace(call.options, cache=cache, timeout=None, time_budget=None, progress=False)
        surroundings = Surroundings(
            warned.raising_filters(), dict(np.geterr()), nested, call.fingerprinter.generators
        )
        assignment = Parcel(Assignment(work, surroundings, CodeCheck(call.fingerprinter)))
        seeds = {
            task: self.draw.seed(batch.stream(candidate, fold), ticket.repeats[task])
            for task, candidate, fold in ticket.missing
        }
        candidates = batch.listing.task_candidates
        order = Order(
            Backlog(plan),
            [*parcels, assignment],
            seeds,
            lambda task: placements[candidates[task]],
            partial(self._deliver, ticket, work),
        )
        order.leftovers += (([task.index], True) for task in ahead)
        self._scheduler = self._scheduler or Scheduler(self._hire(quick), call.options.timeout)
        self._scheduler.add(order)

    def _hire(self, quick: bool) -> Workers:
        fingerprinter = self.call.fingerprinter
        modules = fingerprinter.user_modules and frozenset(fingerprinter.parts.items())
        # What has a fingerprint is plain data, through and through.
        may_fork = not self.call.unfingerprinted
        code = Code(fingerprinter.shipping, modules or None, may_fork, fingerprinter.outputs)
        workers = self._staffing.hire(code)
        if not isinstance(workers, Processes):
            return workers
        fingerprinter.prepare_for_forks()
        if quick and not self.call.options.timeout:
            # Work here for as long as workers would take to start: that may well be all of it.
            self._waiting_workers = time.monotonic() + workers.start_seconds(), workers
            return InProcess()
        return workers

    def _deliver(self, ticket: Ticket, work: Work, task: int, outcome: Outcome) -> None:
        batch, record = ticket.batch, outcome.record
        if record.failure and record.failure.stage == "timeout":
            with Reads(work.exposure(task).paths) as named:
                pass  # what it really read has died with it
            record.reads = named.found
        elif record.reads and self._staffing.environment:
            restate_variables(record.reads, self._staffing.environment)
        candidate = batch.listing.task_candidates[task]
        if outcome.mismatches:
            self.complain(f"the workers have another version of {', '.join(outcome.mismatches)}.")
        elif self.store and candidate not in batch.unkeyed:
            if record.used_entropy or record.used_global_generator:
                with unwatched():
                    self.draw.save()
            name = variant(self.draw.slot_of(record), self.call.header.id, ticket.repeats[task])
            try:
                self.store.append(ticket.prefixes[task] + name, record.encode())
            except Unstorable as error:
                self.complain(f"{error}.")
        ticket.records[task] = record
        ticket.pending -= 1
        unseeded = record.used_entropy or (record.used_global_generator and not self.draw.seeded)
        if unseeded and not self._advice:
            self._advice = batch.how_to_seed(candidate)
        self._announce(batch, task, outcome)

    def _announce(self, batch: Batch, task: int, outcome: Outcome) -> None:
        if outcome.record.warnings:
            warned.replay(outcome.record.warnings)
        if outcome.error:
            raise outcome.error.error
        batch.receive(task, outcome)

    def _tick(self, scheduler: Scheduler, now: float) -> None:
        self._ticked = now
        left = scheduler.seconds_left()
        with unwatched():
            if self.store:
                self.store.tick()
        advice = self._advice or (self.draw.proposals_drew and "seed the splitter or the sampler")
        is_long = now - self._started + (left or 0) > _LONG_WORK
        if advice and is_long and self.store and not self._advised:
            self._advised = True
            self._observer.note(unseeded_note([advice]))
        self._observer.update(left and min(left, self._deadline - now))


def unseeded_note(advice: Sequence[str]) -> str:
    return (
        "This work is unseeded, so once it has finished, the next run draws afresh. To make it "
        f"reusable, {' and '.join(advice)}."
    )
