"""Headings, tables and sentences, written once and printed for a terminal or as Markdown."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from otel_cpt.cli.output import plain


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    """The first column names the row; the others are figures."""

    headers: Sequence[str]
    rows: Sequence[Sequence[object]]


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


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """The first `text_columns` together name the row."""
    cells = _cells(Table(headers, list(rows)))
    widths = [max(cell_len(row[at]) for row in cells) for at in range(text_columns)]

    def named(row: list[str]) -> list[str]:
        names = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=False))
        return ["  ".join(names).rstrip(), *row[text_columns:]]

    _print_text([Table(named(cells[0]), list(map(named, cells[1:])))])


def _print_text(blocks: Iterable[Block]) -> None:
    width = shutil.get_terminal_size().columns
    spaced = False
    for block in blocks:
        if spaced:
            print()
        spaced = not isinstance(block, Heading)
        if isinstance(block, Table):
            print("\n".join(_table_lines(block, width)))
        elif isinstance(block, Bullets):
            for item in block.items:
                print(_wrapped(item, width, "- "))
        else:
            print(_wrapped(block.text if isinstance(block, Heading) else block, width))


def _cells(table: Table) -> list[list[str]]:
    return [["-" if cell is None else plain(cell) for cell in row] for row in (table.headers, *table.rows)]


def _table_lines(table: Table, width: int) -> Iterator[str]:
    """No figure or name is ever broken: a name that does not fit stands on a line above its figures."""
    rows = _cells(table)
    longest, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    figures_width = sum(widths) + 2 * len(widths)
    room = min(longest, max(width - figures_width, 0))
    above = None
    for number, (name, *cells) in enumerate(rows):
        if cell_len(name) > room:
            if name != above:
                yield from textwrap.wrap(name, width)
            above, name = name, ""
        figures = (" " * (size + 2 - cell_len(cell)) + cell for cell, size in zip(cells, widths, strict=True))
        yield (name + " " * (room - cell_len(name)) + "".join(figures)).rstrip()
        if not number:
            yield "-" * (room + figures_width)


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
    rule = ["---", *["---:"] * (len(block.headers) - 1)]
    header, *rows = ([_escaped(cell) for cell in row] for row in _cells(block))
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


# A dollar sign opens a formula on GitHub, which links and mentions even what is escaped, so those
# are broken with an invisible joiner.
_MARKUP = re.compile(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= )")
_LINKED = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def _escaped(text: object) -> str:
    return _LINKED.sub("&#8288;", _MARKUP.sub(r"\\\g<0>", plain(text)))
