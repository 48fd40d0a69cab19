"""Running the user's command as a shell would."""

import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from otel_cpt.errors import UsageError

_STDERR = 2


@dataclass(frozen=True)
class Exit:
    status: int
    """128 plus the signal's number if one killed it."""
    interrupted: bool
    """We were told to stop meanwhile."""


def execute(command: Sequence[str] | str, variables: Mapping[str, str], *, keep_stdout: bool) -> Exit:
    """A string goes to the shell. `keep_stdout` spares our stdout: the command writes to stderr."""
    try:
        process = subprocess.Popen(
            command, shell=isinstance(command, str), env=variables, stdout=_STDERR if keep_stdout else None
        )
    except OSError as error:
        raise UsageError(f"cannot run {error.filename or command!r}: {error.strerror}") from None
    with _signals_left_to(process) as received:
        status = process.wait()
    return Exit(128 - status if status < 0 else status, bool(received))


@contextmanager
def _signals_left_to(process: subprocess.Popen[bytes]) -> Iterator[list[int]]:
    """Outlive the command, so that what it has spent is still received and reported."""
    received: list[int] = []

    def handle(number: int, frame: object) -> None:
        # A terminal sends Ctrl-C to the command too, and a second one would cut its flush short.
        if number != signal.SIGINT or number in received:
            process.send_signal(number)
        received.append(number)

    handled = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in handled}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
