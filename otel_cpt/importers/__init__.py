"""Files to observations: OTLP, attempt and verdict tables, and the logs of eval harnesses and agents."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from otel_cpt import progress
from otel_cpt.errors import InputError, UsageError
from otel_cpt.importers.choices import Choices, Imported, Notation

if TYPE_CHECKING:
    from otel_cpt.observations import Observations
    from otel_cpt.store import Ledger

__all__ = ["Choices", "Imported", "Notation", "import_files", "notes_of"]


def import_files(
    ledger: Ledger,
    paths: Sequence[Path],
    choices: Choices | None = None,
    into: Callable[[Iterable[Observations]], None] | None = None,
) -> list[Imported]:
    """Add the files to the ledger, or `into`: all of them, or none. Formats are recognised by content."""
    from otel_cpt.receiver.files import is_otlp, read_otlp

    choices, rules = choices or Choices(), ledger.rules()
    files = [Imported(path, "otlp" if is_otlp(path) else "") for path in map(_file, paths)]
    batches: list[Iterable[Observations]] = [
        read_otlp(file.path, rules, file.notes) for file in files if file.format
    ]
    if batches and (choices.labels or choices.outcome or choices.model or choices.started_at):
        raise UsageError("OTLP files carry their own labels; import them without label options")
    if others := [file for file in files if not file.format]:
        from otel_cpt.importers.results import read_results

        batches.append(read_results(ledger, others, choices))
    (into or ledger.append)(progress.counting("Reading", itertools.chain.from_iterable(batches), "records"))
    return files


def notes_of(files: Sequence[Imported]) -> Iterator[str]:
    """What the user should know about an import, each thing once."""
    if ignored := dict.fromkeys(name for file in files for name in file.ignored_columns):
        yield f"ignored columns: {', '.join(ignored)}"
    yield from dict.fromkeys(note for file in files for note in file.notes)


def _file(name: Path) -> Path:
    path = Path(name)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the files in it, as in {path / '*'}")
    if not path.is_file():
        raise InputError(f"{path}: {'save it to a file first' if path.exists() else 'no such file'}")
    return path
