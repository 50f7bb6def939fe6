"""A heading and the first rows of a table, for a terminal and for a notebook."""

from dataclasses import dataclass
from html import escape

import pyarrow as pa

_ROWS = 15
_LETTERS = 70


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _cell(value: object) -> str:
    """One line, in which no character can act on a terminal."""
    first = value[0] if isinstance(value, list) and value else value
    text = "".join(
        it if it.isprintable() else " " for it in ("" if first in (None, []) else str(first))[: _LETTERS + 1]
    )
    return text if len(text) <= _LETTERS else f"{text[: _LETTERS - 1]}…"


@dataclass
class Display:
    heading: str
    table: pa.Table

    def _lines(self) -> list[list[str]]:
        rows = [[_cell(value) for value in row.values()] for row in self.table.slice(0, _ROWS).to_pylist()]
        return [self.table.column_names, *rows] if rows else []

    def _rest(self) -> list[str]:
        return [f"and {self.table.num_rows - _ROWS:,} more"] if self.table.num_rows > _ROWS else []

    def as_text(self) -> str:
        lines = self._lines()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([self.heading, *padded, *self._rest()])

    def as_html(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(it)}</{tag}>' for it in cells) + "</tr>"

        rows = "".join(row(line, "td" if at else "th") for at, line in enumerate(self._lines()))
        # The classes keep notebooks from reading dollar signs in a post as mathematics.
        table = f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'
        return f"<p><b>{escape(self.heading)}</b></p>{table}" + "".join(f"<p>{it}</p>" for it in self._rest())
