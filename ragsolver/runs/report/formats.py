"""Renders tables for the terminal, Markdown, LaTeX and CSV. Text from the input stays text."""

import io
import re
from collections.abc import Iterable
from textwrap import indent

from defusedcsv import csv  # type: ignore[import-untyped]
from pylatexenc.latexencode import unicode_to_latex  # type: ignore[import-untyped]
from tabulate import tabulate

from ragsolver.runs.report.tables import Table
from ragsolver.runs.summary import escape_unprintable

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$@#:!]")


def render_text(table: Table) -> str:
    body = tabulate(table.rows, table.columns, "plain", disable_numparse=True)
    return f"{table.title}\n{indent(body, '  ')}\n"


def render_markdown(table: Table) -> str:
    rows = [
        [_MARKDOWN_SYNTAX.sub(lambda match: f"&#{ord(match[0])};", cell) for cell in row]
        for row in table.rows
    ]
    body = tabulate(rows, table.columns, "github", disable_numparse=True)
    return f"### {table.title}\n\n{body}\n"


def _escape_latex(text: str) -> str:
    escaped: str = unicode_to_latex(text, unknown_char_policy="unihex", unknown_char_warning=False)
    # The `\\` that ends a row would take a leading `[` or `*` of the next row as its argument.
    return f"{{}}{escaped}" if escaped.lstrip().startswith(("[", "*")) else escaped


def render_latex(table: Table, environment_description: str) -> str:
    columns, *rows = ([_escape_latex(cell) for cell in row] for row in [table.columns, *table.rows])
    body = tabulate(rows, columns, "latex_raw", disable_numparse=True)
    caption = _escape_latex(escape_unprintable(f"{table.title}. {environment_description}."))
    return f"\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n{body}\n\\end{{table}}\n"


def render_csv(records: Iterable[list[object]]) -> bytes:
    """A cell that starts a formula gets a leading `'`. Excel needs the byte-order mark."""
    stream = io.StringIO()
    csv.writer(stream).writerows(
        [escape_unprintable(cell) if isinstance(cell, str) else cell for cell in record]
        for record in records
    )
    return stream.getvalue().encode("utf-8-sig")
