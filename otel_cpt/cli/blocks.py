"""Headings, tables and sentences, written once and printed for a terminal or as Markdown."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from otel_cpt.cli.output import plain, print_table


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    text_columns: int = 1


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


Block = Heading | Table | Bullets | str


def print_blocks(blocks: Iterable[Block], form: str) -> None:
    shown = filter(_has_content, blocks)
    if form == "markdown":
        print("\n\n".join(map(_markdown, shown)))
    else:
        _print_text(shown)


def _print_text(blocks: Iterable[Block]) -> None:
    width = shutil.get_terminal_size().columns
    spaced = False
    for block in blocks:
        if spaced:
            print()
        spaced = not isinstance(block, Heading)
        if isinstance(block, Table):
            print_table(block.headers, block.rows, block.text_columns)
        elif isinstance(block, Bullets):
            for item in block.items:
                print(_wrapped(item, width, "- "))
        else:
            print(_wrapped(block.text if isinstance(block, Heading) else block, width))


def _has_content(block: Block) -> bool:
    return bool(
        block.rows if isinstance(block, Table) else block.items if isinstance(block, Bullets) else block
    )


def _wrapped(text: str, width: int, bullet: str = "") -> str:
    return textwrap.fill(
        plain(text), width, initial_indent=bullet, subsequent_indent=" " * len(bullet), break_on_hyphens=False
    )


def _markdown(block: Block) -> str:
    if isinstance(block, Heading):
        return f"### {_escaped(block.text)}"
    if isinstance(block, Bullets):
        return "\n".join(f"- {_escaped(item)}" for item in block.items)
    if isinstance(block, str):
        return _escaped(block)
    rule = ["---" if index < block.text_columns else "---:" for index in range(len(block.headers))]
    header, *rows = ([_escaped(cell) for cell in row] for row in (block.headers, *block.rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


# A dollar sign opens a formula on GitHub, which links and mentions even what is escaped, so those
# are broken with an invisible joiner.
_MARKUP = re.compile(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= )")
_LINKED = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def _escaped(text: object) -> str:
    return _LINKED.sub("&#8288;", _MARKUP.sub(r"\\\g<0>", "-" if text is None else plain(text)))
