"""The store's files are for their owner alone, whatever the umask and the folder's own mode."""

import stat
from contextlib import suppress
from pathlib import Path

from otel_cpt.errors import StoreError


def make_folder(path: Path) -> None:
    """A folder that already holds more than settings is someone else's too, and keeps its mode."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A mounted volume may belong to another user.
        with suppress(PermissionError):
            if not path.stat().st_mode & stat.S_ISVTX and all(
                file.suffix == ".toml" for file in path.iterdir()
            ):
                path.chmod(0o700)
    except OSError as error:
        raise StoreError(f"{path} cannot hold a store: {error.strerror}") from error


def make_private(path: Path, *, folder: bool = False) -> None:
    """Creates it, empty, if it is missing."""
    try:
        if folder:
            path.mkdir(mode=0o700, exist_ok=True)
        # Closing a descriptor of a file drops the process's locks on it, so an existing one is not opened.
        elif not path.exists():
            path.touch(mode=0o600)
        if path.stat().st_mode & 0o077:
            path.chmod(0o700 if folder else 0o600)
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}") from error
