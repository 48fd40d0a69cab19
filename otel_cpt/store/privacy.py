"""The store's files are for their owner alone, whatever the umask and the folder's own mode."""

from pathlib import Path

from otel_cpt.errors import StoreError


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
