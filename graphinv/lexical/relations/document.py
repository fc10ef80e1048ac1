"""Results as titled tables, for a terminal and for LaTeX."""

from collections.abc import Iterable, Mapping, Sequence
from math import isnan
from typing import NamedTuple

from graphinv.io.render import latex_escape, latex_table, printable, text_table


class Section(NamedTuple):
    """A title or remark, and under it a table of text cells if `rows` has any."""

    title: str
    rows: Sequence[Mapping[str, str]] = ()

    def columns(self) -> dict[str, list[str]]:
        names = dict.fromkeys(name for row in self.rows for name in row)
        return {name: [row.get(name, "-") for row in self.rows] for name in names}


def figure(value: float, error: float = float("nan")) -> str:
    """A cell such as ``0.540 ± 0.020``."""
    if isnan(value):
        return "-"
    return f"{value:.3f}" if isnan(error) else f"{value:.3f} ± {error:.3f}"


def as_text(sections: Iterable[Section]) -> str:
    blocks = (
        f"{printable(section.title)}\n{text_table(section.columns()) if section.rows else ''}"
        for section in sections
        if section.title
    )
    return "\n".join(blocks).rstrip()


def as_latex(sections: Iterable[Section]) -> str:
    blocks = []
    for section in filter(lambda section: section.title, sections):
        block = "\\noindent " + "\\\\\n".join(map(latex_escape, section.title.splitlines())) + "\n"
        if section.rows:
            table = "\\scriptsize\\tabcolsep=3pt\n" + latex_table(section.columns())
            block += f"\\nopagebreak\\begin{{center}}{table}\\end{{center}}\n"
        blocks.append(block)
    return "\n".join(blocks)
