"""Writes embeddings with their ids and texts. A file appears whole, or not at all."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hrxdb.embed.errors import UsageError

Write = Callable[[list[Any], list[str], NDArray[np.float32]], None]


@contextlib.contextmanager
def jsonl_writer(file: BinaryIO) -> Iterator[Write]:
    def write(ids: list[Any], texts: list[str], vectors: NDArray[np.float32]) -> None:
        for id_, text, vector in zip(ids, texts, vectors, strict=True):
            fields = json.dumps({"id": id_, "text": text}, ensure_ascii=False, separators=(",", ":"))
            # NumPy prints the fewest digits that give the same FP32 value back.
            file.write(f'{fields[:-1]},"vector":[{",".join(vector.astype(str))}]}}\n'.encode())
        file.flush()

    yield write


@contextlib.contextmanager
def npy_writer(file: BinaryIO) -> Iterator[Write]:
    if not file.seekable() or file.tell() != 0:
        raise UsageError("an .npy file starts with its number of rows, so it cannot go to a pipe")
    rows = 0

    def write(ids: list[Any], texts: list[str], vectors: NDArray[np.float32]) -> None:
        nonlocal rows
        rows += len(vectors)
        file.seek(0)  # The header leaves room for its shape to grow.
        header = {"descr": "<f4", "fortran_order": False, "shape": (rows, vectors.shape[1])}
        np.lib.format.write_array_header_1_0(file, header)
        file.seek(0, os.SEEK_END)
        file.write(vectors.tobytes())

    yield write


@contextlib.contextmanager
def parquet_writer(file: BinaryIO) -> Iterator[Write]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    group_rows = 1 << 15
    held: list[pa.Table] = []
    with contextlib.ExitStack() as stack:
        writer = None

        def flush() -> None:
            nonlocal writer
            writer = writer or stack.enter_context(
                pq.ParquetWriter(file, held[0].schema, use_dictionary=False)
            )
            writer.write_table(pa.concat_tables(held))
            held.clear()

        def write(ids: list[Any], texts: list[str], vectors: NDArray[np.float32]) -> None:
            lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            held.append(pa.table({"id": [str(id_) for id_ in ids], "text": texts, "vector": lists}))
            if sum(map(len, held)) >= group_rows:
                flush()

        yield write
        if held:
            flush()


WRITERS = {"jsonl": jsonl_writer, "npy": npy_writer, "parquet": parquet_writer}


def is_stream(path: str) -> bool:
    return path in ("-", "/dev/stdout") or (os.path.exists(path) and not os.path.isfile(path))


@contextlib.contextmanager
def whole_file(path: str) -> Iterator[BinaryIO]:
    if is_stream(path):
        with open(os.dup(sys.stdout.fileno()) if path in ("-", "/dev/stdout") else path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    partial = f"{target}.hrxdb-{os.getpid()}"
    try:
        with open(partial, "xb") as file:
            if os.path.exists(target):
                os.chmod(partial, os.stat(target).st_mode)
            yield file
        os.replace(partial, target)
    except FileNotFoundError as error:
        raise (
            FileNotFoundError(error.errno, error.strerror, path) if error.filename == partial else error
        ) from None
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(partial)


def refuse_clashes(source: str, outputs: list[str]) -> None:
    """No output may be the input, lie in its folder, or be the other output."""
    taken = [os.path.realpath("/dev/stdin" if source == "-" else source)]
    for path in outputs:
        if not is_stream(path):
            real = os.path.realpath(path)
            if any(os.path.commonpath([real, other]) == other for other in taken):
                raise UsageError(f"{path}: writing it would change another file of this job")
            taken.append(real)


@contextlib.contextmanager
def open_writer(path: str, kind: str | None, ids_path: str | None, source: str) -> Iterator[Write]:
    suffix = "" if is_stream(path) else os.path.splitext(path)[1][1:].lower()
    if kind is not None and suffix in WRITERS and suffix != kind:
        raise UsageError(f"{path}: the suffix conflicts with --format {kind}")
    kind = kind or ("jsonl" if is_stream(path) else suffix)
    if kind not in WRITERS:
        raise UsageError(f"{path}: the suffix names none of {', '.join(WRITERS)}; give --format")
    refuse_clashes(source, [path, ids_path] if ids_path else [path])
    with contextlib.ExitStack() as stack:
        ids_file = stack.enter_context(whole_file(ids_path)) if ids_path else None
        write_rows = stack.enter_context(WRITERS[kind](stack.enter_context(whole_file(path))))
        rows = 0

        def write(ids: list[Any], texts: list[str], vectors: NDArray[np.float32]) -> None:
            nonlocal rows
            rows += len(ids)
            write_rows(ids, texts, np.ascontiguousarray(vectors, np.float32))
            if ids_file:
                if any("\n" in str(id_) or "\r" in str(id_) for id_ in ids):
                    raise ValueError(f"{ids_path}: an id has a line break, so write JSON Lines or Parquet")
                ids_file.write("".join(f"{id_}\n" for id_ in ids).encode())

        yield write
        if rows == 0 and not is_stream(path):
            raise ValueError(f"there was no text, so nothing is written to {path}")
