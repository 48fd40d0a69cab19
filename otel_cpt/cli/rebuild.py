"""`otel-cpt rebuild`"""

import argparse

from otel_cpt.cli import blocks, options, output, settle
from otel_cpt.wording import dollars

TOTALS = """SELECT (SELECT count(*) FROM attempts) AS attempts,
    coalesce(sum(coalesce(requests, 1)) FILTER (kind = 'model'), 0)::BIGINT AS model_calls,
    coalesce(sum(cost_usd), 0) AS spend FROM lines WHERE counted"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_store(parser)
    options.add_format(parser)
    settle.add_ray(parser)


def run(args: argparse.Namespace) -> int:
    from otel_cpt.store.following import lake_of

    rules = options.config_of(args).rules()
    with options.open_source(args) as ledger:
        before = ledger.query(TOTALS).to_pylist()[0]
        if lake_of(ledger):
            from otel_cpt.cluster.settling import rework

            rework(ledger, options.store_path(args), args.ray, rules, ledger.prices())
        else:
            ledger.rebuild(rules)
        after = ledger.query(TOTALS).to_pylist()[0]
    if args.format == "json":
        output.print_json({"before": before, "after": after})
    else:
        rows = [
            (name, f"{totals['attempts']:,}", f"{totals['model_calls']:,}", dollars(totals["spend"]))
            for name, totals in (("Before", before), ("After", after))
        ]
        blocks.print_table(["", "Attempts", "Model calls", "Spend"], rows)
    return 0
