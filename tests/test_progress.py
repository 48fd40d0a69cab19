"""Progress, as a real terminal receives it."""

import os
import re
import select
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout

import pytest

from otel_cpt import progress
from otel_cpt.cli import main
from otel_cpt.store import open_ledger
from tests.support import attempt, cli, traces

termios = pytest.importorskip("termios", reason="there are no pseudo-terminals here")


class Terminal:
    def __init__(self):
        self.master, slave = os.openpty()
        self.stream, self.received = os.fdopen(slave, "w", buffering=1), ""

    def wait_for(self, text):
        start = len(self.received)
        while text not in self.received[start:]:
            assert select.select([self.master], [], [], 60)[0], f"no {text!r} in {self.received!r}"
            self.received += os.read(self.master, 2**16).decode()

    def everything(self):
        os.write(self.stream.fileno(), b"\0")
        self.wait_for("\0")
        self.received = self.received.replace("\0", "")
        return self.received

    def screen(self):
        """What a person would be left with."""
        lines = []
        for line in self.everything().split("\n"):
            seen = ""
            for written in line.split("\r"):
                seen = written + seen[len(written) :]
            lines.append(seen.rstrip())
        return lines

    @contextmanager
    def attached(self, stdout=None):
        with redirect_stdout(stdout or self.stream), redirect_stderr(self.stream):
            yield


@pytest.fixture
def terminal():
    made = Terminal()
    yield made
    made.stream.close()
    os.close(made.master)


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(progress, "DELAY_S", 0)
    monkeypatch.setattr(progress, "REDRAW_S", 0.001)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a store and the files that made it."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spans.pb").write_bytes(traces(attempt("a", "pass") + attempt("b", "fail", at=600)))
    (tmp_path / "runs.csv").write_text("task_id,outcome,cost_usd\nc,pass,0.5\n")
    assert cli("import", "spans.pb").code == 0
    return tmp_path


def test_a_command_that_has_to_wait_shows_the_time_and_leaves_only_its_result(terminal, folder):
    command = [sys.executable, "-m", "otel_cpt", "backup", "copy"]
    with open_ledger(folder / "otel-cpt-data"):
        process = subprocess.Popen(command, stdout=terminal.stream, stderr=terminal.stream)
        terminal.wait_for(" s)")
    assert process.wait(60) == 0
    assert re.match(r"\r\| Working \([1-9]\d* s\)", terminal.received)
    assert terminal.screen() == ["copy holds 2 attempts and 2 model calls, with $0.0600 of spend.", ""]


@pytest.mark.parametrize(
    ("command", "steps"),
    [
        ("import spans.pb", {"Reading: 4 records", "Deriving costs"}),
        ("report runs.csv spans.pb", {"Checking files", "Reading: 4 records", "Deriving costs"}),
        ("rebuild", {"Rebuilding traces"}),
        ("prices pin own.toml", {"Repricing calls", "Repricing attempts"}),
        ("export -o attempts.csv", {"Exporting: 2 rows"}),
        ("drift --replay", {"Replaying"}),
        ("backup copy", {"Copying"}),
    ],
)
def test_long_commands_name_their_steps(terminal, at_once, folder, monkeypatch, command, steps):
    (folder / "own.toml").write_text("[[discount]]\npercent = 10")
    say, drawn = progress.say, set()

    def linger(what="Working", share=0):
        say(what, share)
        if what in steps - drawn:
            terminal.wait_for(what)
            drawn.add(what)

    monkeypatch.setattr(progress, "say", linger)
    with (folder / "out").open("w") as out, terminal.attached(out):
        assert main(command.split()) == 0, terminal.screen()
    assert drawn == steps
    assert terminal.screen()[-1] == ""
    assert "\r" not in (folder / "out").read_text()


def test_a_quick_command_draws_nothing(terminal, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_S", 600)
    with terminal.attached(), progress.shown():
        print("done")
    assert terminal.everything() == "done\r\n"


def test_nothing_is_drawn_without_a_terminal(at_once, folder):
    result = cli("rebuild")
    assert (result.code, result.err) == (0, "")


def test_serve_draws_nothing(terminal, at_once, monkeypatch):
    from otel_cpt.cli import serve

    monkeypatch.setattr(serve, "run", lambda _: len(select.select([terminal.master], [], [], 0.1)[0]))
    with terminal.attached():
        assert main(["serve"]) == 0
    assert terminal.everything() == ""


def test_notes_and_results_get_lines_of_their_own(terminal, at_once):
    with terminal.attached(), progress.shown():
        for item in progress.through("Sorting a long list", range(4)):
            if item == 3:
                terminal.wait_for("Sorting a long list: 75%")
        print("a note", file=sys.stderr)
        terminal.wait_for("a note")
        terminal.wait_for("Working")
        sys.stdout.writelines(["one\n", "two\n"])
    assert terminal.screen() == ["a note", "one", "two", ""]


def test_it_goes_on_while_results_go_to_a_file_and_ends_when_they_go_to_a_pipe(terminal, at_once, tmp_path):
    with (tmp_path / "out").open("w") as out, terminal.attached(out), progress.shown():
        print("a row")
        progress.say("Exporting")
        terminal.wait_for("Exporting")
    reader, writer = os.pipe()
    with os.fdopen(reader), os.fdopen(writer, "w") as out, terminal.attached(out), progress.shown():
        terminal.wait_for("Working")
        print("a row")
        assert terminal.screen() == [""]
        assert not select.select([terminal.master], [], [], 0.05)[0]


def test_an_interrupt_leaves_a_clean_line_and_a_narrow_terminal_is_not_overrun(terminal, at_once):
    termios.tcsetwinsize(terminal.master, (24, 12))
    with pytest.raises(KeyboardInterrupt), terminal.attached(), progress.shown():
        progress.say("Repricing attempts")
        terminal.wait_for("Repricing")
        raise KeyboardInterrupt
    assert terminal.screen() == [""]
    assert max(map(len, terminal.received.split("\r"))) == 11
