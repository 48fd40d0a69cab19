"""DuckDB's settings follow the work: queries want threads and a memory limit, and appending neither."""

from otel_cpt.store.database import Cursor
from otel_cpt.store.priority import Priority

_APPENDS = 8
"""After so many, the blocks that they left in DuckDB's cache are dropped."""
_AMPLE = 8


class Tuning:
    """Of one open database. The caller lets only one thread in at a time."""

    def __init__(self, memory_mb: int | None) -> None:
        self._memory_mb = memory_mb
        self._single = False
        self._appends = 0

    def for_appending(self, cursor: Cursor) -> None:
        """Only while no query is under way."""
        if not self._single:
            # More threads gain nothing, and the caller would spin while it waits for them.
            cursor.execute("SET threads = 1")
            self._single = True
        if self._memory_mb and not self._appends % _APPENDS:
            # Near its limit DuckDB hands all of the process's free memory back to the kernel, and every
            # batch would fault it in again. So the cache is emptied by hand, and the limit set far off.
            cursor.execute(f"SET memory_limit = '{self._memory_mb // 2}MB'")
            cursor.execute(f"SET memory_limit = '{self._memory_mb * _AMPLE}MB'")
        self._appends += 1

    def for_other_work(self, cursor: Cursor, priority: Priority, *, alone: bool) -> None:
        if self._memory_mb and self._appends and priority is not Priority.POLL:
            cursor.execute(f"SET memory_limit = '{self._memory_mb}MB'")
            self._appends = 0
        # A change of threads would wait for the queries under way.
        if self._single and alone and priority is Priority.ASKED:
            cursor.execute("RESET threads")
            self._single = False
