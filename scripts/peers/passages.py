"""Cuts text into short, distinct passages, and holds some out as queries. It needs only Python itself."""

import os
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Source = TypeVar("Source")

SEED = 1
SNIFFED_BYTES = 8192
# A file's passages are alike, so the queries are drawn from this many times as many, to come from more files.
# For that, no more than a tenth of the files is held out.
FILE_SPREAD = 4


@dataclass
class Texts:
    rows: list[str]
    queries: list[str]


def files_under(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """In order of path, without hidden files and folders."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        wanted = (name for name in names if not suffixes or name.endswith(tuple(suffixes)))
        found += [Path(parent, name) for name in wanted if not name.startswith(".")]
    return sorted(filter(Path.is_file, found))


def is_text(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(SNIFFED_BYTES)
    return bool(start) and b"\0" not in start


def find_files(paths: Sequence[Path], suffixes: Sequence[str] = ()) -> list[Path]:
    """Each text file once, in the order given. The suffixes choose only among the files of a folder."""
    found: dict[Path, Path] = {}
    for path in paths:
        if path.exists() and not (path.is_dir() or path.is_file()):
            raise ValueError(f"{path} is neither a regular file nor a folder")
        for file in files_under(path, suffixes) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(filter(is_text, found.values()))


def read_lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from file


def cut(lines: Iterable[str], chars: int) -> Iterator[str]:
    """Passages of as many words as fit in `chars`, a space apart. Only a longer word is split."""
    rest = ""
    for line in lines:
        text = " ".join([rest, *line.split()]).strip()
        start = 0
        while len(text) - start > chars:
            space = text.rfind(" ", start, start + chars + 1)
            end = start + chars if space < 0 else space
            yield text[start:end]
            start = end if space < 0 else end + 1
        rest = text[start:]
    if rest:
        yield rest


def hold_out(
    sources: Sequence[Source],
    passages_of: Callable[[Source], Iterable[str]],
    rows: int | None,
    queries: int,
    spread: int = 1,
) -> Texts:
    """No source gives both rows and queries, and no passage comes twice.

    Sources are drawn at random, so that rows and queries are alike even if `rows` leaves most of them unread.
    The rows are then put back in the order of their sources.
    """
    chance = random.Random(SEED)
    waiting = list(range(len(sources)))
    chance.shuffle(waiting)

    pool: dict[str, None] = {}
    while len(waiting) > 1 and len(pool) < queries * (spread if len(waiting) > 0.9 * len(sources) else 1):
        pool.update(dict.fromkeys(passages_of(sources[waiting.pop()])))
    if len(pool) < queries:
        raise ValueError(f"the text can spare only {len(pool):,} of {queries:,} queries; lower --queries")
    held = chance.sample(list(pool), queries)

    seen = set(held)
    kept: dict[int, list[str]] = {}
    while waiting and len(seen) - queries != rows:
        place = waiting.pop()
        kept[place] = []
        for passage in passages_of(sources[place]):
            if passage not in seen:
                seen.add(passage)
                kept[place].append(passage)
                if len(seen) - queries == rows:
                    break
    ordered = [passage for place in sorted(kept) for passage in kept[place]]
    if len(ordered) < (rows or 1):
        raise ValueError(f"the text has only {len(ordered):,} distinct passages besides those held out")
    return Texts(ordered, held)


def from_files(files: Sequence[Path], chars: int, min_chars: int, rows: int | None, queries: int) -> Texts:
    """Holds out whole files. Of a single file it holds out lines, so there no passage spans two."""

    def passages(lines: Iterable[str]) -> Iterator[str]:
        return (passage for passage in cut(lines, chars) if len(passage) >= min_chars)

    if not files:
        raise ValueError("found no text file")
    if len(files) == 1:
        return hold_out(list(read_lines(files[0])), lambda line: passages([line]), rows, queries)
    return hold_out(files, lambda file: passages(read_lines(file)), rows, queries, FILE_SPREAD)


def from_wordnet(folder: Path, rows: int | None, queries: int) -> Texts:
    """The distinct glosses, whole and shuffled. A gloss follows the bar in each line of a data file."""
    glosses = {
        line.partition(" | ")[2].strip()
        for part_of_speech in ("noun", "verb", "adj", "adv")
        for line in read_lines(folder / f"data.{part_of_speech}")
    }
    shuffled = sorted(glosses - {""})
    random.Random(SEED).shuffle(shuffled)
    if queries + (rows or 1) > len(shuffled):
        raise ValueError(f"WordNet has only {len(shuffled):,} distinct glosses")
    return Texts(shuffled[queries:][:rows], shuffled[:queries])
