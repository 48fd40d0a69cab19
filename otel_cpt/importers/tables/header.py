"""Column names, matched whatever their letter case, spacing and punctuation."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=4096)
def squash(name: str) -> str:
    """One spelling for `Cost (USD)`, `costUSD` and `cost_usd`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


class Header:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._squashed = [squash(name) for name in self.names]

    def __contains__(self, name: str) -> bool:
        return squash(name) in self._squashed

    def positions(self, name: str) -> list[int]:
        wanted = squash(name)
        return [index for index, found in enumerate(self._squashed) if found == wanted]

    def first(self, *names: str) -> str | None:
        """The first of these names that the table has."""
        return next((name for name in names if name in self), None)

    def others(self, used: Iterable[str]) -> list[str]:
        """The columns not among `used`, as the file spells them."""
        known = {"", *map(squash, used)}
        return [name.strip() for name in self.names if squash(name) not in known]
