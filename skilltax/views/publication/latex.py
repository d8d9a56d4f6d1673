"""Plain text as booktabs tables. Text from users and agents stays text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skilltax.views.blocks import visible
from skilltax.views.publication.fitting import pages, shortened

_LINES_A_PAGE = 40
_CHARS_A_LINE = 30
_LONGEST_CELL = 180
_LONGEST_HEADING = 90
_SPELT = {
    **{c: f"\\{c}" for c in "{}$&#_%"},
    **{c: f"{{{c}}}" for c in "[]*"},  # `\\` and the rules would take these as arguments
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "\N{MINUS SIGN}": "$-$",
    "\N{HORIZONTAL ELLIPSIS}": r"\ldots{}",
    "\N{ZERO WIDTH SPACE}": r"\allowbreak{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_LIGATURE = re.compile(r"([-',])(?=\1)")
_LONG_RUN = re.compile(r"\S{12}(?=\S{3})|[_/:](?=\S)")


@dataclass(frozen=True)
class Line:
    group: str
    """A heading over the lines that share it. Empty for none."""
    cells: Sequence[str]


def table(
    name: str, caption: str, header: Sequence[str], numeric: Sequence[bool], lines: Sequence[Line]
) -> str:
    """A float for each page of lines, since longtable fails in a paper of two columns."""
    out = [r"% Needs \usepackage{booktabs,graphicx}"]
    for index, page in enumerate(pages(lines, _height, _LINES_A_PAGE)):
        out += [
            r"\begin{table*}[tp]",
            r"\centering\small\frenchspacing",
            r"\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{4pt}",
            rf"\caption{{{'Continued. ' if index else ''}{escaped(caption)}}}",
            rf"\label{{tab:skilltax-{name}{f'-{index + 1}' if index else ''}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}",
            r"\toprule",
            " & ".join(map(escaped, header)) + r" \\",
            r"\midrule",
            *_body(page),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    return "\n".join(out) + "\n"


def escaped(text: str) -> str:
    return _spelt(visible(text))


def _spelt(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", "".join(map(_character, unicodedata.normalize("NFC", text))))


def _character(c: str) -> str:
    if c in _SPELT or c.isascii():
        return _SPELT.get(c, c)
    parts = unicodedata.normalize("NFD", c)
    letter, marks = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and marks in _ACCENTS:
        base = r"\i" if letter == "i" else letter
        return rf"\{_ACCENTS[marks]}{{{base}}}"
    # pdfLaTeX stops at a character that it lacks, so only a Unicode engine is given it.
    return rf"\ifdefined\Umathcode{{}}{c}\else{{[U+{ord(c):04X}]}}\fi{{}}"


def _height(line: Line, before: Line | None) -> float:
    longest = min(max(len(visible(cell)) for cell in line.cells), _LONGEST_CELL)
    heading = line.group and (before is None or before.group != line.group)
    return 1 + longest // _CHARS_A_LINE + (1.5 if heading else 0)


def _body(lines: Sequence[Line]) -> Iterator[str]:
    group = ""
    for index, line in enumerate(lines):
        if line.group != group:
            group = line.group
            if index:
                yield r"\addlinespace"
            heading = _spelt(shortened(visible(group), _LONGEST_HEADING))
            yield rf"\multicolumn{{{len(line.cells)}}}{{l}}{{\itshape {heading}}} \\"
        first, *rest = map(_cell, line.cells)
        # A rule would take a first cell in brackets for its argument.
        yield " & ".join([rf"\quad {first}" if group else f"{{}}{first}", *rest]) + r" \\"


def _cell(text: str) -> str:
    text = shortened(visible(text), _LONGEST_CELL)
    if len(text) <= _CHARS_A_LINE:
        return _spelt(text)
    breakable = _LONG_RUN.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
    return rf"\parbox[t]{{16em}}{{\raggedright {_spelt(breakable)}\strut}}"
