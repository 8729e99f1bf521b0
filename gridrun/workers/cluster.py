"""The workers of a dask cluster: a slot for each of their threads."""

import asyncio
import importlib.util
import os
import pickle
import queue
import random
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import distributed
import numpy as np
from joblib import parallel_config

from gridrun.workers.contract import Death, Event, Job, Shipping, Signal, report
from gridrun.workers.parcels import Parcel, live_parcels, unpack
from gridrun.workers.replies import Portable, dump_reply

_ROLL_CALL_SECONDS = 0.5
_unpacking = threading.Lock()


class _Delivery:
    """A pickled parcel in a worker's memory. What is unpacked from it goes when dask drops it."""

    def __init__(self, token: str, pieces: list[Any]) -> None:
        self.token, self.pieces = token, pieces
        self.parcel: Parcel[Any] | None = None
        self.scratches: dict[int, dict[str, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Delivery, (self.token, self.pieces)

    def __sizeof__(self) -> int:
        return sum(piece.nbytes for piece in self.pieces)

    def open(self) -> None:
        with _unpacking:
            self.parcel = self.parcel or live_parcels().get(self.token)
            self.parcel = self.parcel or unpack(self.token, self.pieces)


@dataclass(eq=False)
class _Posting:
    job: Job
    name: str = field(default_factory=lambda: f"gridrun-{os.urandom(8).hex()}")
    future: Any = None
    started: bool = False


class Cluster:
    def __init__(self, client: Any, shipping: Shipping) -> None:
        self._client = client
        self._shipping = shipping
        self._replies: Any = distributed.Queue(client=client)  # type: ignore[no-untyped-call]
        self._next_replies = self._listen()
        self._numbers: dict[tuple[str, int], int] = {}
        self._addresses: dict[int, str] = {}
        self._called = -_ROLL_CALL_SECONDS
        self._postings: dict[int, _Posting] = {}
        self._packed: dict[str, _Delivery] = {}
        self._scattered: dict[tuple[str, str], Any] = {}
        self._events: list[Event] = []

    def slots(self) -> Sequence[int]:
        if time.monotonic() - self._called > _ROLL_CALL_SECONDS:
            self._called, before = time.monotonic(), self._addresses
            workers = self._client.nthreads()
            threads = [(address, n) for address in workers for n in range(workers[address])]
            self._addresses = {
                self._numbers.setdefault(thread, len(self._numbers)): thread[0]
                for thread in threads
            }
            for slot in self._postings.keys() - self._addresses.keys():
                self._lose(slot, before[slot], "its dask worker was lost")
        return list(self._addresses)

    def submit(self, slot: int, job: Job) -> None:
        self._postings[slot] = _Posting(job)
        self._send_waiting()

    def poll(self, patience: float) -> list[Event]:
        replies: list[bytes] = []
        if wait([self._next_replies], 0 if self._events else patience).done:
            replies, self._next_replies = self._next_replies.result(), self._listen()
        for slot, name, signal, payload in map(pickle.loads, replies):
            posting = self._postings.get(slot)
            if posting and posting.name == name:
                self._hear(slot, posting, Signal(signal), payload)
        for slot, posting in list(self._postings.items()):
            if posting.future and posting.future.status in ("error", "cancelled", "lost"):
                self._examine(slot, posting.future)
        self._send_waiting()
        events, self._events = self._events, []
        return events

    def stop(self, slot: int) -> None:
        if future := self._postings.pop(slot).future:
            future.cancel()

    def close(self, reusable: bool) -> None:
        for slot in list(self._postings):
            self.stop(slot)
        self._scattered.clear()
        if self._client.status == "running":
            self._replies.put([])  # ends the open request
            wait([self._next_replies], _ROLL_CALL_SECONDS)
        self._replies.close()

    def _listen(self) -> Future[list[bytes]]:
        """A request that stays open: the scheduler logs a traceback for each that times out."""
        request = self._replies.get(asynchronous=True)
        return asyncio.run_coroutine_threadsafe(request, self._client.loop.asyncio_loop)

    def _hear(self, slot: int, posting: _Posting, signal: Signal, payload: Any) -> None:
        if signal == Signal.LOST or (signal == Signal.STARTED and posting.started):
            # Started twice, it is dask's retry on a worker that came back at the same address.
            self._lose(slot, self._addresses[slot], payload or "its dask worker was restarted")
            return
        posting.started = True
        self._events.append(Event(slot, signal, payload))
        if signal == Signal.FINISHED:
            del self._postings[slot]

    def _examine(self, slot: int, future: Any) -> None:
        error = future.exception() if future.status == "error" else None
        if error is None or isinstance(error, distributed.KilledWorker):
            self._lose(slot, self._addresses[slot], "its dask worker was lost")
        else:
            self._events.append(Event(slot, Signal.RAISED, Portable(error)))

    def _lose(self, slot: int, address: str, cause: str) -> None:
        # Replies may have been on their way, and the worker's other threads may be to blame.
        death = Death(cause, certain=self._postings[slot].job.alone)
        self.stop(slot)
        self._scattered = {key: each for key, each in self._scattered.items() if key[0] != address}
        self._events.append(Event(slot, Signal.LOST, death))
        self._called = -_ROLL_CALL_SECONDS

    def _send_waiting(self) -> None:
        """A job that runs alone has its worker to itself, so that a death is its own doing."""
        for slot, posting in list(self._postings.items()):
            if posting.future:
                continue
            address = self._addresses[slot]
            there = [p for s, p in self._postings.items() if self._addresses[s] == address]
            others = there[: there.index(posting)] + [p for p in there if p.future]
            if not any(posting.job.alone or other.job.alone for other in others):
                self._send(slot, address, posting)

    def _send(self, slot: int, address: str, posting: _Posting) -> None:
        try:
            deliveries = [self._scatter(address, parcel) for parcel in posting.job.parcels]
        except (OSError, TimeoutError, KeyError) as error:
            self._lose(slot, address, f"its dask worker cannot be reached ({error})")
            return
        order = self._replies.name, slot, posting.name, pickle.dumps(posting.job)
        posting.future = self._client.submit(
            _run, *order, *deliveries, key=posting.name, workers=[address]
        )

    def _scatter(self, address: str, parcel: Parcel[Any]) -> Any:
        if parcel.token not in self._packed:
            pieces = [np.frombuffer(piece, np.uint8) for piece in parcel.pack(self._shipping())]
            self._packed[parcel.token] = _Delivery(parcel.token, pieces)
        if (address, parcel.token) not in self._scattered:
            self._scattered[address, parcel.token] = self._client.scatter(
                self._packed[parcel.token], workers=[address], hash=False, timeout=2
            )
        return self._scattered[address, parcel.token]


@cache
def _keep_dask_off_the_global_generator() -> None:
    """dask's event loop draws from `random`, which would disturb a task or pass for its draws."""
    spec: Any = random.__spec__
    private = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(private)
    for name, module in list(sys.modules.items()):
        is_plumbing = name.startswith(("dask.sizeof", "distributed.", "tornado."))
        if is_plumbing and vars(module).get("random") is random:
            vars(module)["random"] = private


def _run(queue_name: str, slot: int, name: str, job: bytes, *deliveries: _Delivery) -> None:
    _keep_dask_off_the_global_generator()
    replies: Any = distributed.Queue(queue_name, distributed.get_client())  # type: ignore[no-untyped-call]
    outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    # A round trip takes milliseconds, so results go in bundles while the next tasks run.
    sender = threading.Thread(target=_forward, args=(outbox, replies), daemon=True)
    sender.start()
    try:
        for delivery in deliveries:
            delivery.open()
        scratch = deliveries[0].scratches.setdefault(slot, {})
        with parallel_config("threading", nesting_level=1):
            for signal, payload in report(pickle.loads(job), scratch):
                reply = dump_reply((slot, name, int(signal), payload))
                if signal == Signal.STARTED:  # it has to arrive even if the first task kills
                    replies.put([reply])
                else:
                    outbox.put(reply)
    except SystemExit as error:
        outbox.put(dump_reply((slot, name, Signal.LOST, f"it exited with status {error.code}")))
    finally:
        outbox.put(None)
        sender.join()
        replies.close()


def _forward(outbox: "queue.SimpleQueue[bytes | None]", replies: Any) -> None:
    bundle: list[bytes | None] = []
    while None not in bundle:
        bundle = [outbox.get(), *(outbox.get() for _ in range(outbox.qsize()))]
        replies.put([reply for reply in bundle if reply is not None])
