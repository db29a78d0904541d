#!/usr/bin/env python3
"""Print the README's chart, from the table of GPU figures in hrxdb-performance(7).

scripts/peers/chart.py > man/speed.svg
"""

from collections.abc import Iterator
from pathlib import Path

PAGE = Path(__file__).parents[2] / "man/hrxdb-performance.7.md"
TITLE = "Top 10 of 10M x 384 on one H100; shorter is better"
WORKLOADS = {"one": "1 query", "page": "256 queries", "bulk": "10,000 queries"}
COLOURS = {"hrxdb": "#0969da", "PyTorch": "#8c959f", "FlashLib": "#8c959f"}
NAME_WIDTH, PANEL_WIDTH, LONGEST_BAR, LINE_HEIGHT = 76, 228, 150, 22


def figures() -> dict[str, dict[str, str]]:
    """The cells of the first table, by workload and column."""
    table = next(part for part in PAGE.read_text().split("\n\n") if part.startswith("| workload"))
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
    size = f'width="{NAME_WIDTH + len(WORKLOADS) * PANEL_WIDTH}" height="{height}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">')
    print(f'<rect {size} rx="6" fill="white"/>')
    print(text(10, 0, TITLE, "bold"))
    for line, program in enumerate(COLOURS, start=2):
        print(text(10, line, program))
    for index, (workload, title) in enumerate(WORKLOADS.items()):
        print(*panel(NAME_WIDTH + index * PANEL_WIDTH, title, figures()[workload]), sep="\n")
    print("</svg>")


if __name__ == "__main__":
    main()
