"""The exception family. Every message names its cause and, where there is one, the fix.

Error
  UsageError       a wrong argument or setting (exit 2)
  InputError       a file or request that cannot be read
    TooLargeError  input past a stated limit
  StoreError       the store cannot be opened, read or written
"""


class Error(Exception):
    """Base of every error that otel-cpt raises on purpose."""


class UsageError(Error):
    """A wrong argument or setting."""


class InputError(Error):
    """Input that cannot be read. Sending it again will not help."""


class TooLargeError(InputError):
    """Input past a stated limit."""


class StoreError(Error):
    """The store cannot be opened, read or written. A later try may succeed."""
