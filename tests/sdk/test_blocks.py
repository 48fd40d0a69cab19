import asyncio
import enum
import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pytest

import otel_cpt
from otel_cpt.errors import UsageError
from otel_cpt.receiver.allowlist import MAX_TEXT_BYTES

ID = "cpt.task.id"


def test_the_package_loads_nothing_until_it_is_used_and_never_the_analysis_libraries():
    program = """
import sys, otel_cpt
loaded = lambda: {name.partition(".")[0] for name in sys.modules}
assert "opentelemetry" not in loaded()
import otel_cpt.pytest_plugin
assert "opentelemetry" not in loaded()
[getattr(otel_cpt, name) for name in otel_cpt.__all__]
with otel_cpt.task("a") as t: t.verify(True)
with otel_cpt.task("b") as t: t.verify(True)
assert not loaded() & {"duckdb", "numpy", "pyarrow", "pydantic", "grpc"}
"""
    done = subprocess.run([sys.executable, "-W", "error", "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("recording nothing: call otel_cpt.setup()") == 1


def test_the_public_names_are_those_that_load():
    assert sorted(otel_cpt._MODULES) == sorted(otel_cpt.__all__)
    assert not hasattr(otel_cpt, "tasks")


@pytest.mark.parametrize(
    ("error", "failed"),
    [
        (ValueError("the prompt"), True),
        (asyncio.CancelledError(), True),
        (SystemExit(1), True),
        (SystemExit(0), False),
        (KeyboardInterrupt(), False),
        (pytest.skip.Exception("no key"), False),
    ],
)
def test_an_exception_fails_the_attempt_and_goes_on(telemetry, error, failed):
    with pytest.raises(type(error)), otel_cpt.task("a"), otel_cpt.stage("plan"):
        raise error
    assert telemetry.verdicts() == [("a", "fail", "verifier")] * failed


def test_an_exception_leaves_its_class_and_not_its_message(telemetry):
    with pytest.raises(ValueError), otel_cpt.task("a"):
        raise ValueError("my card number is 4111")
    sent = b"".join(telemetry.bodies().values())
    assert b"ValueError" in sent
    assert b"4111" not in sent and b"Traceback" not in sent


def test_a_handled_exception_and_a_failing_offline_judge_give_no_verdict(telemetry):
    with otel_cpt.task("a"), pytest.raises(OSError), otel_cpt.stage("fetch"):
        raise OSError
    with pytest.raises(OSError), otel_cpt.judge("a"):
        raise OSError
    assert telemetry.verdicts() == []


def test_who_graded(telemetry):
    with otel_cpt.task("a") as t:
        t.claim(True)
        t.verify(np.float64(0.2) > 0.5)
        with otel_cpt.judge() as judge:
            t.verify(True)
            otel_cpt.verify(True, by="verifier")
        judge.verify(False)
    t.verify(True, by="human")
    assert [verdict[1:] for verdict in telemetry.verdicts()] == [
        ("pass", "self"),
        ("fail", "verifier"),
        ("pass", "judge"),
        ("pass", "verifier"),
        ("fail", "judge"),
        ("pass", "human"),
    ]


@pytest.mark.parametrize("passed", ["fail", 1, 0.3, None, [], len, np.array([True])])
def test_only_a_boolean_is_a_verdict(telemetry, passed):
    with otel_cpt.task("a") as t, pytest.raises(UsageError, match="True or False"):
        t.verify(passed)
    assert telemetry.verdicts() == []


def enter(block):
    with block:
        pass


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: otel_cpt.task(None), "is None"),
        (lambda: otel_cpt.task("a" * (MAX_TEXT_BYTES + 1)), f"over {MAX_TEXT_BYTES} bytes"),
        (lambda: otel_cpt.task(" "), "is empty"),
        (lambda: otel_cpt.task({"question": "secret"}), "not dict"),
        (lambda: otel_cpt.task("a", task_type="x"), "use type"),
        (lambda: otel_cpt.task("a", attempt="first"), "whole number"),
        (lambda: otel_cpt.task("a", condition="hot"), "cold, warm"),
        (lambda: otel_cpt.task("a", dims=["team"]), "mapping"),
        (lambda: otel_cpt.task("a").verify(True), "never entered"),
        (lambda: enter(otel_cpt.task(len)), "only a decorator"),
        (lambda: otel_cpt.task(len)("text"), "parentheses"),
        (lambda: otel_cpt.verify(True), "no task here"),
        (lambda: otel_cpt.verdict("a", True, quality=80), "from 0 to 1"),
        (lambda: otel_cpt.verdict("a", True, by="self"), "verifier, judge, human"),
        (lambda: otel_cpt.cost(float("nan")), "finite"),
        (lambda: otel_cpt.cost("0.02"), "finite"),
        (lambda: otel_cpt.cost(-1), "from 0"),
        (lambda: otel_cpt.setup("localhost:4318"), "such as http://"),
    ],
)
def test_a_mistake_is_named(telemetry, mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake()


def test_one_block_cannot_be_open_twice(telemetry):
    block = otel_cpt.judge()
    with block, pytest.raises(UsageError, match="already open"):
        enter(block)


def test_ids_of_the_usual_types(telemetry):
    kind = enum.Enum("Kind", {"REFUND": "refund"})
    for given, text in [
        (0, "0"),
        (np.int64(7), "7"),
        (uuid.UUID(int=1), str(uuid.UUID(int=1))),
        (kind.REFUND, "refund"),
        ("a\udcff", "a\\udcff"),
    ]:
        with otel_cpt.task(given):
            otel_cpt.cost(Decimal("0.02"))
            assert telemetry.chat() == {ID: text}


def test_a_decorator_makes_one_task_for_each_call(telemetry):
    @otel_cpt.task(lambda ticket, **_: ticket, type="support")
    def solve(ticket, *, ok):
        """Solve."""
        otel_cpt.verify(ok)
        return telemetry.chat()

    assert solve("a", ok=True) == {ID: "a", "cpt.task.type": "support"}
    assert solve("b", ok=False)[ID] == "b"
    assert telemetry.verdicts() == [("a", "pass", "verifier"), ("b", "fail", "verifier")]
    assert solve.__doc__ == "Solve."


def test_concurrent_coroutines_keep_their_own_tasks(telemetry):
    @otel_cpt.task(lambda name: name)
    async def decorated(name):
        await asyncio.sleep(0)
        return (await asyncio.to_thread(telemetry.chat))[ID]

    async def entered(name):
        async with otel_cpt.task(name):
            await asyncio.sleep(0)
            return telemetry.chat()[ID]

    @otel_cpt.task("slow")
    async def slow():
        await asyncio.Event().wait()

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(slow(), 0.001)
        return await asyncio.gather(decorated("a"), entered("b"), decorated("c"), entered("d"))

    assert asyncio.run(main()) == list("abcd")
    assert telemetry.verdicts() == [("slow", "fail", "verifier")]


def test_an_async_function_behind_a_plain_wrapper_runs_in_its_task(telemetry):
    async def solve():
        assert telemetry.chat() == {ID: "a"}
        raise OSError

    with pytest.raises(OSError):
        asyncio.run(otel_cpt.task("a")(lambda: solve())())
    assert telemetry.verdicts() == [("a", "fail", "verifier")]


def test_a_generator_is_in_its_task_only_while_it_runs(telemetry, caplog):
    @otel_cpt.task(lambda name: name)
    def stream(name):
        with otel_cpt.stage("reply"):
            sent = yield telemetry.chat()
            yield {**telemetry.chat(), "sent": sent}
        return "done"

    first, second = stream("a"), stream("b")
    assert [next(first)[ID], next(second)[ID]] == ["a", "b"]
    assert telemetry.chat() == {}
    assert first.send(5) == {ID: "a", "cpt.stage": "reply", "sent": 5}
    with pytest.raises(StopIteration, match="done"):
        next(first)
    second.close()
    assert [span.attributes[ID] for span in telemetry.spans if span.name == "task"] == ["a", "b"]
    assert telemetry.verdicts() == [] and not caplog.records


def test_an_async_generator_that_raises_fails_its_task(telemetry):
    @otel_cpt.task("a")
    async def stream():
        yield telemetry.chat()
        raise OSError

    async def main():
        async for labels in stream():
            assert labels == {ID: "a"} and telemetry.chat() == {}

    with pytest.raises(OSError):
        asyncio.run(main())
    assert telemetry.verdicts() == [("a", "fail", "verifier")]
