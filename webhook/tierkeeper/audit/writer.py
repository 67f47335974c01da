"""A bounded queue between admission and the decision log."""

import logging
import threading
from collections import deque

import msgspec

from tierkeeper.audit.log_file import Destination
from tierkeeper.audit.record import Decision, gap

log = logging.getLogger(__name__)

MAX_QUEUED_RECORDS = 10_000
MAX_QUEUED_BYTES = 8 << 20

# Waking the thread for each record would cost admission more than encoding it does.
_BATCH_SECONDS = 0.05
_CLOSE_SECONDS = 1.0

_encode = msgspec.json.Encoder().encode


class LogWriter:
    """Each counter is written by one thread only, so `add` takes no lock."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._queue: deque[bytes] = deque()
        self._bytes_added = self._bytes_done = 0
        self._closing = threading.Event()
        self._wanted = threading.Event()
        self._thread = threading.Thread(target=self._run, name="decision-log", daemon=True)
        self._gaps_noted = 0
        self._torn = self._failing = False
        self.written = 0
        self.overflowed = 0  # the queue was full
        self.failed = 0  # the destination refused them

    def start(self) -> None:
        self._thread.start()

    def add(self, decision: Decision) -> None:
        line = _encode(decision)
        added = self._bytes_added + len(line)
        if added - self._bytes_done > MAX_QUEUED_BYTES or len(self._queue) >= MAX_QUEUED_RECORDS:
            self.overflowed += 1
            return
        self._bytes_added = added
        self._queue.append(line)
        if not self._wanted.is_set():
            self._wanted.set()

    def close(self) -> None:
        """Gives what is queued a moment to get out, and leaves a stuck thread behind."""
        self._closing.set()
        self._wanted.set()
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        while not self._closing.is_set():
            self._wanted.wait()
            self._closing.wait(_BATCH_SECONDS)
            self._wanted.clear()
            self._write_queued()
        self._write_queued()

    def _write_queued(self) -> None:
        lines = [self._queue.popleft() for _ in range(len(self._queue))]
        if lines:
            written = self._write(lines)
            self.written += written
            self.failed += len(lines) - written
            self._bytes_done += sum(map(len, lines))
        unnoted = self.overflowed + self.failed - self._gaps_noted
        if unnoted and self._write([_encode(gap(unnoted))]):
            self._gaps_noted += unnoted

    def _write(self, lines: list[bytes]) -> int:
        """How many got out whole."""
        start = b"\n" if self._torn else b""
        data, sent = start + b"\n".join(lines) + b"\n", 0
        try:
            while sent < len(data):
                sent += self._destination.write(memoryview(data)[sent:])
        except OSError as error:
            if not self._failing:
                log.error("dropping decisions: %s: %s", self._destination.name, error.strerror)
        self._failing = sent < len(data)
        if sent:
            self._torn = not data.endswith(b"\n", 0, sent)
        return data.count(b"\n", len(start), sent) if self._failing else len(lines)
