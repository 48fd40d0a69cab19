"""The console script: `main`, in a process of its own that may be tuned for the work."""

import ctypes
import os
import sys

from otel_cpt.cli import main

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed, which takes longer than a small report."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("otel-cpt does not use pandas", name=name)


def start() -> int:
    sys.meta_path.insert(0, _WithoutPandas())
    tunable = sys.argv[1:2] != ["run"]  # Its command would inherit the environment.
    if tunable:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # By default glibc hands each large array back to the kernel, and the next one faults it in again.
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
        mallopt(_M_TOP_PAD, 64 * 2**20)
        if tunable:
            # With one allocator, what NumPy frees serves Arrow too.
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    return main()
