"""Files to observations."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from otel_cpt.errors import InputError

if TYPE_CHECKING:
    from otel_cpt.observations import Observations
    from otel_cpt.store import Ledger


def import_files(ledger: "Ledger", paths: Sequence[Path]) -> None:
    """Add the files to the ledger: all of them, or none."""

    from otel_cpt.receiver.files import is_otlp, read_otlp

    def batches() -> Iterator["Observations"]:
        for path in map(Path, paths):
            if not path.is_file():
                raise InputError(f"{path}: no such file")
            if not is_otlp(path):
                raise InputError(f"{path}: not OTLP")
            yield from read_otlp(path, ledger.rules())

    ledger.append(batches())
