"""Draw the README's picture: scripts/run | python3 scripts/picture.py >docs/verdict.svg"""

from __future__ import annotations

import re
import sys
import textwrap
from html import escape

COLUMNS, CELL, ROW, MARGIN = 100, 8.4, 20, 16
COLOURS = {"error ": "#ff7b72", "  fix:": "#7ee787", "  ": "#e6edf3", "": "#9198a1"}


def shown_lines(output: str) -> list[str]:
    """The cuDNN that was loaded, and the verdict. Paths lose the simulator's folder."""
    lines = re.findall(r"^\[tfguard\] (.*)", re.sub(r"/[^=\n ]*/sim/", "/", output), re.MULTILINE)
    verdict = max(i for i, line in enumerate(lines) if line.startswith("error "))
    loads = [line for line in lines if line.startswith(("TensorFlow", "libcudnn"))]
    return [*loads, "...", *lines[verdict:]]


def picture(lines: list[str]) -> str:
    rows = [
        (part, next(colour for start, colour in COLOURS.items() if line.startswith(start)))
        for line in lines
        for part in textwrap.wrap(line, COLUMNS, subsequent_indent=" " * 10)
    ]
    texts = "".join(
        f'<text x="{MARGIN}" y="{MARGIN + ROW * i + 14}" fill="{colour}" xml:space="preserve">'
        f"{escape(text)}</text>\n"
        for i, (text, colour) in enumerate(rows)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{COLUMNS * CELL + 2 * MARGIN:.0f}" '
        f'height="{ROW * len(rows) + 2 * MARGIN}" font-family="monospace" font-size="14">\n'
        f'<rect width="100%" height="100%" rx="6" fill="#0d1117"/>\n{texts}</svg>'
    )


if __name__ == "__main__":
    print(picture(shown_lines(sys.stdin.read())))
