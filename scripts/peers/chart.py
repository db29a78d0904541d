#!/usr/bin/env python3
"""Print the README's chart, from the two tables of GPU figures in hrxdb-performance(7).

scripts/peers/chart.py > man/speed.svg
"""

from collections.abc import Iterator
from pathlib import Path

PAGE = Path(__file__).parents[2] / "man/hrxdb-performance.7.md"
# For each half of the chart: its title, the heading of its table, and the panels for that table's lines.
CHARTS = [
    (
        "Top 10 of 3.46M real embeddings of 768 dimensions, on one H100; shorter is better",
        "| large real set, on the GPU",
        {name: name for name in ["1 query", "64 queries", "10,000 queries"]},
    ),
    (
        "Top 10 of 10M Gaussian rows of 384 dimensions",
        "| workload",
        {"one": "1 query", "page": "256 queries", "bulk": "10,000 queries"},
    ),
]
COLOURS = {"hrxdb": "#0969da", "PyTorch": "#8c959f", "FlashLib": "#8c959f"}
NAME_WIDTH, PANEL_WIDTH, LONGEST_BAR, LINE_HEIGHT = 76, 228, 150, 22


def figures(heading: str) -> dict[str, dict[str, str]]:
    """The cells of a table, by line and column."""
    table = next(part for part in PAGE.read_text().split("\n\n") if part.startswith(heading))
    head, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
    return {row[0]: dict(zip(head, row, strict=True)) for row in rows}


def text(x: float, line: int, words: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{(line + 1) * LINE_HEIGHT}" font-weight="{weight}">{words}</text>'


def panel(left: int, title: str, cells: dict[str, str]) -> Iterator[str]:
    """Each has a scale of its own, from 0."""
    times = {program: float(cells[program].replace(",", "")) for program in COLOURS}
    yield text(left, 1, title)
    for line, (program, colour) in enumerate(COLOURS.items(), start=2):
        width = LONGEST_BAR * times[program] / max(times.values())
        top = line * LINE_HEIGHT + 9
        yield f'<rect x="{left}" y="{top}" width="{width:.1f}" height="16" fill="{colour}"/>'
        yield text(left + width + 6, line, f"{cells[program]} ms")


def main() -> None:
    height = (len(COLOURS) + 2) * LINE_HEIGHT + 14
    size = f'width="{NAME_WIDTH + 3 * PANEL_WIDTH}" height="{len(CHARTS) * height}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">')
    print(f'<rect {size} rx="6" fill="white"/>')
    for number, (title, heading, panels) in enumerate(CHARTS):
        print(f'<g transform="translate(0 {number * height})">', text(10, 0, title, "bold"), sep="\n")
        for line, program in enumerate(COLOURS, start=2):
            print(text(10, line, program))
        for index, (name, label) in enumerate(panels.items()):
            print(*panel(NAME_WIDTH + index * PANEL_WIDTH, label, figures(heading)[name]), sep="\n")
        print("</g>")
    print("</svg>")


if __name__ == "__main__":
    main()
