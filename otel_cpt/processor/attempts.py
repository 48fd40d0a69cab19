"""Parts to attempts. Each task id must be whole: all of its parts."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import money
from otel_cpt.arrays import Array, Groups, Mask, cut_at, flat, mix, pick, take, values_of
from otel_cpt.processor import spend
from otel_cpt.processor.labels import ATTEMPT_KEY, DESCRIPTIVE
from otel_cpt.processor.lines import timestamps
from otel_cpt.processor.parts import GRADERS, RATINGS
from otel_cpt.processor.sequencing import DEFAULT, DROPPED, HELD, Part, sequence

_OUTCOMES = pa.array(["fail", "pass", "unverified"])
_HEX = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)


def assemble(parts: pa.Table) -> pa.Table:
    """The rows of the ledger's `attempt_rows`."""
    parts = parts.combine_chunks()
    codes = {name: _codes(parts[name], name in ("task_type", "config")) for name in ATTEMPT_KEY}
    leader = _leaders(parts, codes)
    spent = values_of(parts["judge_cost_usd"]) + values_of(parts["simulator_cost_usd"]) > 0
    held = (leader == HELD) & ((values_of(parts["rank"]) > 0) | spent)
    leader = np.where(held, np.arange(len(parts)), leader)
    rows = np.flatnonzero(leader >= 0)
    attempts = Groups(leader[rows])
    first, members = attempts.keys, parts if len(rows) == len(parts) else parts.take(rows)
    start = attempts.min(
        np.where(
            values_of(members["nested"]),
            values_of(members["start_ns"]),
            values_of(parts["start_ns"])[leader[rows]],
        )
    )
    ids = values_of(parts["part"])[first]

    columns = {name: flat(parts[name]).take(first) for name in ("task_hash", *ATTEMPT_KEY, "weight")}
    for name in ("task_type", "config"):
        codes[name] = np.maximum(codes[name], DEFAULT)
        columns[name] = pc.if_else(held[first], columns[name], columns[name].fill_null("default"))
    chain = mix(held[first], *(codes[name][first] for name in ATTEMPT_KEY if name != "attempt"))
    columns["attempt"] = _numbers(columns["attempt"], chain, start, ids)
    columns |= {"attempt_id": ids, "held": held[first], "started_at": timestamps(start)}
    columns |= _verdicts(members, attempts, columns["weight"]) | _descriptions(members, attempts, rows, first)
    columns["trace_id"] = _hex(values_of(parts["trace_high"])[first], values_of(parts["trace_low"])[first])
    totals = spend.add_up(
        {name: values_of(members[name]) for name in spend.SUMS}, attempts.of, attempts.count
    )
    passed = spend.equals(columns["outcome"], "pass")
    columns |= costs(totals, passed, chain, columns["attempt"], start, ids)

    order = np.argsort(attempts.of, kind="stable")
    offsets = np.append(0, np.cumsum(attempts.sizes())).astype(np.int32)
    columns["parts"] = pa.ListArray.from_arrays(offsets, flat(members["part"]).take(order))
    # An attempt is a function of its parts and of these, so equal digests need no rewriting.
    content = attempts.sum(mix(values_of(members["part"]), values_of(members["batch"])))
    columns["digest"] = mix(
        content, ids, held[first], columns["attempt"], money.to_pico(columns["chain_cost_usd"])
    )
    return pa.table(columns)


def costs(totals: dict[str, Array], passed: Mask, chain: Array, *order: Array) -> dict[str, Array | pa.Array]:
    """Attempts' money columns. `chain` is equal for the tries of one task, and `order` ranks them."""
    cost = totals["agent_cost_usd"]
    # Requests that all failed cost nothing, but they cannot be all there is to a pass.
    has_data = (totals["known_costs"] > 0) | ((totals["model_calls"] > 0) & ~passed)
    costed = has_data & (totals["unknown_costs"] == 0)
    running = cost * costed
    if len(rows := _repeated(chain)):
        rows = rows[np.lexsort((*(rank[rows] for rank in reversed(order)), chain[rows]))]
        restarts = np.append(True, (chain[rows][1:] != chain[rows][:-1]) | passed[rows][:-1])
        sums = np.cumsum(running[rows])
        running[rows] = sums - (sums - running[rows])[restarts][np.cumsum(restarts) - 1]
    other = np.maximum(cost - sum(totals[name] for name in spend.CLASS_COSTS), 0)
    return {
        "costed": costed,
        "cost_usd": money.to_usd(cost, costed),
        "chain_cost_usd": money.to_usd(np.clip(running, 0, money.LIMIT - 1), costed & passed),
        "other_usd": money.to_usd(other),
        **{name: money.to_usd(totals[name]) for name in spend.MONEY_SUMS},
        **{name: totals[name] for name in spend.COUNT_SUMS},
    }


def _codes(column: pa.ChunkedArray, has_default: bool) -> Array:
    if column.null_count == len(column):
        return np.zeros(len(column), np.int32)
    encoded = pc.dictionary_encode(flat(column))
    codes = values_of(encoded.indices, -2) + 2
    return np.where(spend.equals(encoded, "default"), DEFAULT, codes) if has_default else codes


def _repeated(keys: Array) -> Array:
    groups = Groups(keys)
    return np.flatnonzero(groups.sizes()[groups.of] > 1)


def _leaders(parts: pa.Table, codes: dict[str, Array]) -> Array:
    """For each part, the row of its attempt's first part, HELD or DROPPED."""
    column = {
        name: values_of(parts[name])
        for name in ("unit", "works", "whole", "observer", "end_ns", "verdict_ns")
    }
    works, task = column["works"], codes["task_id"]
    leader = np.where(
        column["observer"] & ~works & (column["verdict_ns"] == 0), DROPPED, np.arange(len(parts))
    )
    # Parts that are each an attempt by themselves, with none to attach, need no sequencing.
    tasks = Groups(task)
    alone = works & (column["whole"] | ((column["verdict_ns"] > 0) & (codes["attempt"] == 0)))
    rows = np.flatnonzero(((tasks.sizes() > 1) & tasks.any(~alone))[tasks.of])
    # A judge looks back from its start. A harness's span encloses the work, and grades it as it ends.
    encloses = ~works & ~column["observer"] & (column["verdict_ns"] > 0)
    time = np.where(encloses, column["verdict_ns"], values_of(parts["start_ns"]))
    time = np.where(values_of(parts["nested"]), column["end_ns"], time)
    order = (values_of(parts["part"]), column["verdict_ns"], ~works, time, task)
    rows = rows[np.lexsort(tuple(rank[rows] for rank in order))]
    keys = zip(*(codes[name][rows].tolist() for name in ATTEMPT_KEY if name != "task_id"), strict=True)
    facts = (
        column["unit"],
        time,
        column["end_ns"],
        column["verdict_ns"],
        works,
        column["whole"],
        column["observer"],
        values_of(parts["stranded"]),
    )
    ordered = map(Part, rows.tolist(), *(fact[rows].tolist() for fact in facts), keys)
    sizes = np.unique_counts(task[rows]).counts.tolist()
    leader[rows] = [row for size in sizes for row in sequence(list(itertools.islice(ordered, size)))]
    return leader


def _numbers(stated: pa.Array, chain: Array, start: Array, ids: Array) -> Array:
    """`cpt.attempt` where it is a number, else the attempt's place among its task's tries."""
    place = np.ones(len(chain), np.int32)
    rows = _repeated(chain)
    rows = rows[np.lexsort((ids[rows], start[rows], chain[rows]))]
    place[rows] += np.arange(len(rows)) - np.searchsorted(chain[rows], chain[rows])
    numeric = values_of(pc.match_substring_regex(stated, r"^\d{1,9}$"), False)
    place[numeric] = values_of(stated.filter(numeric).cast(pa.int32()))
    return place


def _verdicts(members: pa.Table, attempts: Groups, weight: pa.Array) -> dict[str, Array | pa.Array]:
    rank, time, passed, claim_time, claimed, part, own_weight = (
        values_of(members[name])
        for name in ("rank", "verdict_ns", "passed", "claim_ns", "claimed_pass", "part", "outcome_weight")
    )
    order = (rank, time, (~passed).view(np.int8), part)
    verdict, claim = attempts.best(rank > 0, *order), attempts.best(claim_time > 0, claim_time, part)
    minutes = members["review_minutes"]
    columns = {
        "outcome": _OUTCOMES.take(pick(passed.view(np.int8), verdict, 2)),
        "graded_by": take(pa.array(GRADERS), pick(rank, verdict, -1)),
        "verdict_at": timestamps(pick(time, verdict, 0), verdict >= 0),
        "self_outcome": take(_OUTCOMES, pick(claimed.view(np.int8), claim, -1)),
        "outcome_weight": np.where(verdict >= 0, pick(own_weight, verdict, 1), values_of(weight)),
        "review_minutes": pa.array(
            attempts.sum(values_of(minutes)), mask=~attempts.any(values_of(minutes.is_valid()))
        ),
    }
    return columns | {
        n: take(members[n], attempts.best(values_of(members[n].is_valid()), *order)) for n in RATINGS
    }


def _descriptions(members: pa.Table, attempts: Groups, rows: Array, first: Array) -> dict[str, pa.Array]:
    """Each from the first part that has it. The attempt ends when its work does."""
    leads = rows == first[attempts.of]
    order = (leads.view(np.int8), -values_of(members["start_ns"]), values_of(members["part"]))
    columns = {
        name: take(members[name], attempts.best(values_of(members[name].is_valid()), *order))
        for name in (*DESCRIPTIVE, "dims")
    }
    working = leads | values_of(members["works"]) | values_of(members["nested"])
    ended = timestamps(attempts.max(values_of(members["end_ns"]) * working))
    return columns | {"control": spend.equals(columns["control"], "true"), "ended_at": ended}


def _hex(high: Array, low: Array) -> pa.Array:
    digits = _HEX[np.stack([high, low], axis=1).astype(">u8").view(np.uint8)]
    texts = cut_at(digits.ravel(), np.arange(len(high) + 1) * 32).view(pa.string())
    return pc.if_else((high | low) != 0, texts, None)
