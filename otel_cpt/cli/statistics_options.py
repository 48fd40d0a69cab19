"""Options that `report`, `compare` and `gate` share, and the ranges of their numbers."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from otel_cpt.cli import options

if TYPE_CHECKING:
    from otel_cpt.analysis.bootstrap import Resampling

Number = TypeVar("Number", int, float)


def number(kind: type[Number], expected: str) -> Callable[[str], Number]:
    def parse(text: str) -> Number:
        try:
            if math.isfinite(value := kind(text)):
                return value
        except (ValueError, OverflowError):
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {expected}")

    return parse


usd = number(float, "an amount in dollars, such as 25")
whole = number(int, "a whole number")


def share(text: str) -> float:
    """0.05 or 5%."""
    return number(float, "a share, such as 0.05 or 5%")(text.removesuffix("%")) / (100 if "%" in text else 1)


def add_sides(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    parser.add_argument("--baseline", metavar="SELECTOR", help="config=NAME, run=ID or a baseline file")
    parser.add_argument(
        "--candidate", metavar="SELECTOR", help="config=NAME or run=ID (default: the only one there is)"
    )
    options.add_selection(parser)
    options.add_repricing(parser)


def add_resampling(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--resamples", type=whole, default=10_000, metavar="N", help="default: 10000; 0 for the delta method"
    )
    parser.add_argument("--seed", type=whole, default=0, metavar="N", help="of the bootstrap (default: 0)")


def add_risk(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cleanup-cost", type=usd, metavar="USD", help="K, the cost of one wrong pass")
    parser.add_argument(
        "--leak-rate",
        type=_leak_rate,
        action="append",
        default=[],
        metavar="[CONFIG=]SHARE",
        help="the share of passes that are wrong, in place of an audit; repeatable",
    )


def _leak_rate(text: str) -> tuple[str | None, float]:
    config, _, rate = text.rpartition("=")
    return config or None, share(rate)


def resampling_of(args: argparse.Namespace) -> Resampling:
    from otel_cpt.analysis.bootstrap import Resampling

    return Resampling(args.resamples, args.seed)
