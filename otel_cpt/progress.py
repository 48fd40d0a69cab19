"""One line on a terminal that says what a slow command is doing.

The work says where it is, once a batch. That only sets a variable: nothing is drawn outside `shown`.
"""

import itertools
import os
import stat
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, TypeVar

DELAY_S = 1.0
REDRAW_S = 0.2
_BETWEEN_STEPS = "Working"

_Item = TypeVar("_Item")
_Batch = TypeVar("_Batch", bound=Sized)

_status = _BETWEEN_STEPS


def say(what: str = _BETWEEN_STEPS, share: float = 0) -> None:
    """`what` is our own wording, never a user's text."""
    global _status
    _status = f"{what}: {int(100 * share)}%" if share else what


def through(what: str, items: Sequence[_Item]) -> Iterator[_Item]:
    """The items, with the share of them that is done."""
    for done, item in enumerate(items):
        say(what, done / len(items))
        yield item
    say()


def counting(what: str, batches: Iterable[_Batch], unit: str = "rows") -> Iterator[_Batch]:
    """The batches, with their rows so far, where the total is not known."""
    done = 0
    say(what)
    for batch in batches:
        done += len(batch)
        say(f"{what}: {done:,} {unit}")
        yield batch
    say()


@contextmanager
def shown() -> Iterator[None]:
    """Draws on stderr if that is a terminal, and leaves no trace."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    say()
    line = _Line(sys.stderr)
    # What goes down a pipe may reach this terminal too, through a pager.
    results = sys.stdout if _is_file(sys.stdout) else _Output(sys.stdout, line, ends_it=True)
    threading.Thread(target=line.animate, name="progress", daemon=True).start()
    try:
        with redirect_stdout(results), redirect_stderr(_Output(sys.stderr, line, ends_it=False)):
            yield
    finally:
        with line.cleared():
            line.ended.set()


class _Line:
    def __init__(self, terminal: TextIO) -> None:
        self._terminal, self._width, self._lock = terminal, 0, threading.RLock()
        self.ended = threading.Event()
        self.taken = False
        """A message has begun on this line and not ended."""

    def animate(self) -> None:
        started = time.monotonic()
        self.ended.wait(DELAY_S)
        for spinner in itertools.cycle("|/-\\"):
            with self._lock, suppress(OSError):
                if self.ended.is_set():
                    return
                if not self.taken and not _in_background(self._terminal):
                    self._draw(f"{spinner} {_status} ({time.monotonic() - started:.0f} s)")
            self.ended.wait(REDRAW_S)

    def _draw(self, text: str) -> None:
        # A line that wrapped could not be drawn over.
        columns = os.get_terminal_size(self._terminal.fileno()).columns or 80
        text = text.ljust(self._width)[: columns - 1]
        self._width = len(text)
        print(f"\r{text}", end="", file=self._terminal, flush=True)

    @contextmanager
    def cleared(self) -> Iterator[None]:
        with self._lock:
            if self._width:
                with suppress(OSError):  # The terminal has been closed.
                    print(f"\r{' ' * self._width}\r", end="", file=self._terminal, flush=True)
                self._width = 0
            yield


class _Output:
    """A stream that takes the line away before it writes."""

    def __init__(self, stream: TextIO, line: _Line, *, ends_it: bool) -> None:
        self._stream, self._line, self._ends_it = stream, line, ends_it

    def write(self, text: str) -> int:
        with self._line.cleared():
            if self._ends_it:
                self._line.ended.set()
            elif text:
                self._line.taken = not text.endswith("\n")
            return self._stream.write(text)

    def writelines(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _is_file(stream: TextIO) -> bool:
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False


def _in_background(terminal: TextIO) -> bool:
    try:
        return sys.platform != "win32" and os.tcgetpgrp(terminal.fileno()) != os.getpgrp()
    except OSError:  # It is not our controlling terminal.
        return False
