"""DuckDB's settings follow the work: queries want threads and a memory limit, and appending neither."""

from otel_cpt.store.database import Cursor
from otel_cpt.store.priority import Priority

_AMPLE = 8


class Tuning:
    """Of one open database. The caller lets only one thread in at a time."""

    def __init__(self, memory_mb: int | None) -> None:
        self._memory_mb = memory_mb
        self._single = False
        self._lifted = False

    def for_appending(self, cursor: Cursor) -> None:
        """Only while no query is under way."""
        if not self._single:
            # More threads gain nothing, and the caller would spin while it waits for them.
            cursor.execute("SET threads = 1")
            self._single = True
        if self._memory_mb and (not self._lifted or _used_mb(cursor) > 0.8 * self._memory_mb):
            # Near its limit DuckDB hands all of the process's free memory back to the kernel, and every
            # batch would fault it in again. So the cache is emptied by hand, and the limit set far off.
            cursor.execute(f"SET memory_limit = '{self._memory_mb // 2}MB'")
            cursor.execute(f"SET memory_limit = '{self._memory_mb * _AMPLE}MB'")
            self._lifted = True

    def for_other_work(self, cursor: Cursor, priority: Priority, *, alone: bool) -> None:
        if self._lifted and priority is not Priority.POLL:
            cursor.execute(f"SET memory_limit = '{self._memory_mb}MB'")
            self._lifted = False
        # A change of threads would wait for the queries under way.
        if self._single and alone and priority is Priority.ASKED:
            cursor.execute("RESET threads")
            self._single = False


def _used_mb(cursor: Cursor) -> float:
    ((used,),) = cursor.execute("SELECT sum(memory_usage_bytes) / 1e6 FROM duckdb_memory()").fetchall()
    return float(used)
