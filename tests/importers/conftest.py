import itertools
import json

import pytest

from otel_cpt.importers import Choices, import_files
from otel_cpt.store import temporary_ledger


class Bench:
    """A store, and files to import into it."""

    def __init__(self, ledger, folder):
        self.ledger, self._folder, self._names = ledger, folder, itertools.count()

    def file(self, content):
        """Text as it is, a dictionary as JSON, a list as JSON lines. The name never gives the format away."""
        if hasattr(content, "exists"):
            return content
        if isinstance(content, dict):
            content = json.dumps(content, indent=1)
        elif isinstance(content, list):
            content = "\n".join(map(json.dumps, content))
        path = self._folder / f"file{next(self._names)}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def add(self, *contents, **choices):
        return import_files(self.ledger, list(map(self.file, contents)), Choices(**choices))

    def rows(self, columns, view="attempts"):
        found = self.ledger.query(f"SELECT {columns} FROM {view} ORDER BY ALL")
        rows = zip(*(column.to_pylist() for column in found.columns), strict=True)
        return [tuple(float(cell) if hasattr(cell, "quantize") else cell for cell in row) for row in rows]

    def one(self, columns, view="attempts"):
        (row,) = self.rows(columns, view)
        return row


@pytest.fixture
def bench(tmp_path):
    with temporary_ledger() as ledger:
        yield Bench(ledger, tmp_path)


@pytest.fixture(scope="module")
def empty_ledger():
    with temporary_ledger() as ledger:
        yield ledger


@pytest.fixture
def empty(empty_ledger, tmp_path):
    """A bench for imports that fail, which can share one store."""
    return Bench(empty_ledger, tmp_path)
