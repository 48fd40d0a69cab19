"""`otel-cpt prices show | diff | pin | update`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from otel_cpt.cli import options, settle
from otel_cpt.cli.blocks import print_table
from otel_cpt.cli.output import plain, print_json
from otel_cpt.errors import Error, InputError
from otel_cpt.wording import dollars

if TYPE_CHECKING:
    from otel_cpt.pricing import PriceTable
    from otel_cpt.store import Ledger

_TABLE = "a price file, a genai-prices data.json, a pin (number, version or hash), builtin or installed"
_SHOWN_RATES = ("input", "cache_read", "cache_write", "output")
_SHOWN_CHANGES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, summary: str, handler: object) -> argparse.ArgumentParser:
        added = actions.add_parser(name, help=summary, description=f"{summary}.")
        added.set_defaults(action=handler)
        options.add_store(added)
        options.add_format(added)
        return added

    show = action("show", "The pinned table, its history and the rates of the models in use", _show)
    show.add_argument("model", nargs="?", metavar="MODEL", help="how this name is priced")
    show.add_argument("--provider", metavar="NAME", help="as in the telemetry")
    show.add_argument("--all", action="store_true", help="every model in the table")
    show.add_argument("--prices", metavar="TABLE", help="show another table: " + _TABLE)
    show.add_argument("--prices-at", metavar="DATE", help="the rates of this date (default: now)")
    diff = action("diff", "What another table would change, without pinning it", _diff)
    diff.add_argument("table", nargs="?", default="installed", metavar="TABLE", help=_TABLE)
    diff.add_argument("--against", metavar="TABLE", help="compare with this and not the pinned table")
    pin = action("pin", "Pin a table and reprice the store", _pin)
    pin.add_argument("table", metavar="TABLE", help=_TABLE)
    update = action("update", "Pin newer list prices, keeping your own rates", _update)
    update.add_argument(
        "table", nargs="?", default="installed", metavar="FILE", help="default: the installed genai-prices"
    )
    settle.add_ray(pin)
    settle.add_ray(update)


def run(args: argparse.Namespace) -> int:
    args.action(args)
    return 0


@contextmanager
def _store_if_any(args: argparse.Namespace) -> Iterator[Ledger]:
    """Looking at prices needs no store, unless one was named."""
    from otel_cpt.store import open_ledger, temporary_ledger

    path = options.store_path(args)
    absent = str(path) == options.DEFAULT_STORE and not args.data and not path.exists()
    with temporary_ledger() if absent else open_ledger(path) as ledger:
        yield ledger


def _show(args: argparse.Namespace) -> None:
    from otel_cpt.pricing.listing import models
    from otel_cpt.store.pins import find_table, history, models_in_use

    now = datetime.now(UTC)
    at = options.instant(args.prices_at, args) or now
    with _store_if_any(args) as ledger:
        table = find_table(ledger, args.prices) if args.prices else ledger.prices()
        pins, used = history(ledger), models_in_use(ledger)
    if args.model:
        listed = [_quote(table, args.provider, args.model, at)]
    else:
        wanted = table.matcher.provider(args.provider)
        names = models(table) if args.all or wanted else used
        listed = [
            {"provider": provider, "model": model, "rates": table.rates(provider, model, at)}
            for provider, model in names
            if wanted in (None, provider)
        ]
    stale = table.staleness(now)
    if args.format == "json":
        about = {**_identity(table), "stale": stale is not None, "stale_reason": stale}
        print_json({**about, "at": at, "pins": [asdict(pin) for pin in pins], "models": listed})
        return
    print(f"{_describe(table)}\n" + (f"Stale: {plain(stale)}\n" if stale else ""))
    if args.model:
        _print_quote(listed[0], at)
        return
    rows = [(pin.pin, f"{pin.pinned_at:%Y-%m-%d %H:%M}", pin.version, pin.sha256[:12]) for pin in pins]
    print_table(("Pin", "Pinned (UTC)", "Version", "Hash"), rows, text_columns=4)
    _print_rates(listed, at)


def _quote(table: PriceTable, provider: str | None, model: str, at: datetime) -> dict[str, Any]:
    from otel_cpt.pricing.listing import quote

    if found := quote(table, provider, model, at):
        return asdict(found)
    close = table.suggest(provider, model)
    hint = f" (the closest entry is {plain(close)})" if close else ""
    raise Error(f"{model!r} is unpriced{hint}; add an alias or rates with `otel-cpt prices pin FILE`")


def _print_quote(quote: dict[str, Any], at: datetime) -> None:
    from otel_cpt.pricing.billing import ASSUMPTIONS
    from otel_cpt.pricing.document import FEES

    print(plain(f"{quote['model']} at {quote['provider'] or 'any provider'} on {at:%Y-%m-%d}, in USD:"))
    columns = {"standard": quote["rates"], **quote["variants"]}
    units = {**dict.fromkeys(FEES, "1,000"), "hour": "hour"}
    rows = [
        (name, units.get(name, "million"), *(_rate(rates.get(name)) for rates in columns.values()))
        for name in quote["own_rates"]
    ]
    print_table(("Rate", "Per", *columns), rows, text_columns=2)
    if quote["changes"]:
        print(f"\nThe rates change on {', '.join(map(str, quote['changes']))}.")
    for name in quote["assumptions"]:
        print(f"Assumed: {ASSUMPTIONS[name]}.")


def _print_rates(listed: list[dict[str, Any]], at: datetime) -> None:
    if not listed:
        print("\nNo models to list. Try `otel-cpt prices show MODEL`, or --all.")
        return
    print(f"\nUSD per million tokens on {at:%Y-%m-%d}:")
    rows = [(each["provider"], each["model"], *_cells(each["rates"], _SHOWN_RATES)) for each in listed]
    print_table(("Provider", "Model", "Input", "Read", "Write", "Output"), rows, text_columns=2)


def _diff(args: argparse.Namespace) -> None:
    from otel_cpt.store.pins import find_table

    with _store_if_any(args) as ledger:
        old = find_table(ledger, args.against) if args.against else ledger.prices()
        result = _comparison(ledger, old, find_table(ledger, args.table))
    _print_comparison(result, args)


def _pin(args: argparse.Namespace, *, newer_only: bool = False) -> None:
    from otel_cpt.store import open_ledger
    from otel_cpt.store.following import lake_of
    from otel_cpt.store.pins import find_table, history

    with open_ledger(options.store_path(args), create=True, rules=options.config_of(args).rules()) as ledger:
        old, new = ledger.prices(), find_table(ledger, args.table)
        if newer_only and new.date < old.date:
            raise InputError(
                f"{new.version} ({new.date}) is older than the pinned {old.version} ({old.date}); "
                "use `otel-cpt prices pin` to go back"
            )
        if (changed := new.sha256 != old.sha256) and lake_of(ledger):
            from otel_cpt.cluster.settling import rework

            # Sums of calls may not be enough to try the new table on, so it is pinned first.
            rework(ledger, options.store_path(args), args.ray, ledger.rules(), new)
            result = _comparison(ledger, old, new)
        else:
            result = _comparison(ledger, old, new)
            if changed:
                ledger.pin(new)
        number = history(ledger)[-1].pin
    _print_comparison({**_identity(new), "pin": number, "changed": changed, **result}, args)
    if args.format == "text" and changed:
        print(f"\nPinned as {number} in {plain(options.store_path(args))}.")
        print(f"To go back: otel-cpt prices pin {number - 1}")


def _update(args: argparse.Namespace) -> None:
    _pin(args, newer_only=True)


def _comparison(ledger: Ledger, old: PriceTable, new: PriceTable) -> dict[str, Any]:
    from otel_cpt.pricing.listing import between
    from otel_cpt.store.pins import models_in_use, spend_under

    sent = models_in_use(ledger)
    used = {(host, model) for provider, model in sent for host in (new.matcher.provider(provider), None)}
    changes = [
        {**asdict(change), "in_use": (change.provider, change.model) in used}
        for change in between(old, new, datetime.now(UTC))
    ]
    return {
        "old": _identity(old) | asdict(spend_under(ledger, old)),
        "new": _identity(new) | asdict(spend_under(ledger, new)),
        "changes": sorted(changes, key=lambda change: not change["in_use"]),
    }


def _print_comparison(result: dict[str, Any], args: argparse.Namespace) -> None:
    if args.format == "json":
        print_json(result)
        return
    old, new, changes = result["old"], result["new"], result["changes"]
    if old["sha256"] == new["sha256"]:
        print(f"No change: both are {plain(old['version'])} ({old['sha256'][:12]}).")
        return
    rows = [
        (label, each["version"], each["sha256"][:12], dollars(each["spend"]), each["unpriced_calls"])
        for label, each in (("From", old), ("To", new))
    ]
    print_table(("", "Version", "Hash", "Stored spend", "Unpriced calls"), rows, text_columns=3)
    if not changes:
        print("\nNo model's rates differ.")
        return
    print("\nUSD per million tokens today:")
    rows_ = [
        (change["provider"], change["model"], change["change"], *_before_and_after(change))
        for change in changes[:_SHOWN_CHANGES]
    ]
    print_table(("Provider", "Model", "Change", "Input", "Output"), rows_, text_columns=3)
    if len(changes) > _SHOWN_CHANGES:
        print(f"The first {_SHOWN_CHANGES} of {len(changes):,}; --format json lists all.")


def _before_and_after(change: dict[str, Any]) -> list[str]:
    before, after = (_cells(change[side], ("input", "output")) for side in ("before", "after"))
    if change["change"] != "changed":
        return after if change["change"] == "added" else before
    return [was if was == now else f"{was} -> {now}" for was, now in zip(before, after, strict=True)]


def _cells(rates: dict[str, float] | None, names: tuple[str, ...]) -> list[str]:
    if rates is None or ("hour" in rates and not rates["input"]):
        return [f"{_rate(rates['hour'])}/hour" if rates else "unpriced", *["-"] * len(names[1:])]
    return [_rate(rates[name]) for name in names]


def _rate(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.6g}"


def _identity(table: PriceTable) -> dict[str, Any]:
    return {"version": table.version, "sha256": table.sha256, "date": table.date}


def _describe(table: PriceTable) -> str:
    return plain(f"Prices {table.version}, dated {table.date}, hash {table.sha256[:12]}")
