#!/usr/bin/env python3
"""Make a benchmark set of real embeddings, from any sentence-transformers model and any text.

It cuts the text into distinct passages, and writes their FP16 unit vectors: the rows to PREFIX.npy, in the
order of the text, and the queries to PREFIX-queries.npy. The queries come from files that give no row; of a
single file, from lines that give none. A GPU is used if there is one, in FP16.

    scripts/peers/real_embeddings.py real/code src/ --suffix .py --rows 1000000
    scripts/peers/compare.py real --set real/code

    scripts/peers/real_embeddings.py real/e5 --wordnet --model intfloat/e5-small-v2 \\
        --row-prefix 'passage: ' --query-prefix 'query: '
    hrxdb-bench real/e5.npy -q real/e5-queries.npy

It needs `pip install sentence-transformers`, which fetches a model by its name. --wordnet also needs
`apt install wordnet-base`, and shuffles the glosses, so that any prefix of the rows is a fair sample.
WordNet is the work of Princeton University (https://wordnet.princeton.edu), under the WordNet licence.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import passages
from numpy.typing import NDArray

# Takes passages and their prefix, and gives a vector of any length for each.
Encoder = Callable[[list[str], str], NDArray[Any]]

# Only so many vectors are in memory at a time. The model sorts them by length, and tokenizes batch by batch.
STEP_PASSAGES = 32_768
GPU_BATCH, CPU_BATCH = 1024, 32


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prefix", metavar="PREFIX", help="the start of the two files' paths")

    add = parser.add_argument_group("text").add_argument
    add("paths", nargs="*", type=Path, metavar="TEXT", help="UTF-8 files, or folders of them")
    add("--suffix", action="append", default=[], help="of a folder, take only such files; may be repeated")
    add(
        "--wordnet",
        nargs="?",
        type=Path,
        const=Path("/usr/share/wordnet"),
        metavar="DIR",
        help="in place of TEXT, take WordNet's glosses, uncut, from its data files (%(const)s)",
    )
    add("--chars", type=positive, default=200, help="the most characters in a passage (%(default)s)")
    add("--min-chars", type=positive, default=20, help="drop shorter passages (%(default)s)")
    add("--rows", type=positive, help="passages to embed as rows, from files or lines drawn at random (all)")
    add("--queries", type=positive, default=10_000, help="passages to hold out as queries (%(default)s)")

    add = parser.add_argument_group("model").add_argument
    add("--model", default="sentence-transformers/all-MiniLM-L6-v2", help="hub name or folder (%(default)s)")
    add("--row-prefix", default="", help="put this before each row's text, such as 'passage: '")
    add("--query-prefix", default="", help="put this before each query's text, such as 'query: '")
    add("--device", help="as PyTorch names it (a GPU if there is one, else cpu)")
    add("--fp32", action="store_true", help="compute in FP32 on a GPU too, for a model that overflows FP16")
    add("--batch", type=positive, help=f"passages at a time ({GPU_BATCH} on a GPU, else {CPU_BATCH})")
    add("--threads", type=positive, help="for PyTorch on the CPU (its own choice)")

    arguments = parser.parse_intermixed_args()
    if bool(arguments.paths) == bool(arguments.wordnet):
        parser.error("give either TEXT or --wordnet")
    if arguments.min_chars > arguments.chars:
        parser.error("--min-chars is more than --chars")
    return arguments


def read_texts(arguments: argparse.Namespace) -> passages.Texts:
    if arguments.wordnet:
        return passages.from_wordnet(arguments.wordnet, arguments.rows, arguments.queries)
    files = passages.find_files(arguments.paths, arguments.suffix)
    return passages.from_files(files, arguments.chars, arguments.min_chars, arguments.rows, arguments.queries)


def load_encoder(arguments: argparse.Namespace) -> Encoder:
    # These take seconds to import, which --help and a mistake in the text need not wait for.
    import torch
    from sentence_transformers import SentenceTransformer

    if arguments.threads:
        torch.set_num_threads(arguments.threads)
    model = SentenceTransformer(arguments.model, device=arguments.device)
    on_gpu = model.device.type != "cpu"
    model.to(torch.float16 if on_gpu and not arguments.fp32 else torch.float32)
    batch = arguments.batch or (GPU_BATCH if on_gpu else CPU_BATCH)

    def encode(texts: list[str], prefix: str) -> NDArray[Any]:
        vectors = model.encode(texts, prompt=prefix or None, batch_size=batch, convert_to_tensor=True)
        return np.asarray(vectors.float().cpu().numpy())

    return encode


def unit_vectors(vectors: NDArray[Any]) -> NDArray[Any]:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise ValueError("the model gave a vector that is zero or not finite; on a GPU, try --fp32")
    return np.asarray(vectors / lengths)


def embed(encode: Encoder, texts: list[str], prefix: str, path: Path, label: str) -> None:
    """Writes the vectors through a memory map, which the first of them give its width."""
    mapped = None
    for start in range(0, len(texts), STEP_PASSAGES):
        vectors = unit_vectors(encode(texts[start : start + STEP_PASSAGES], prefix))
        if mapped is None:
            mapped = np.lib.format.open_memmap(path, "w+", np.float16, (len(texts), vectors.shape[1]))
        mapped[start : start + len(vectors)] = vectors
        mapped.flush()
        print(f"{label}: {start + len(vectors):,} of {len(texts):,}", file=sys.stderr, flush=True)


def write_set(encode: Encoder, texts: passages.Texts, arguments: argparse.Namespace) -> None:
    """An earlier set of this name stays until both files are whole."""
    rows_path, queries_path = (Path(f"{arguments.prefix}{end}.npy") for end in ("", "-queries"))
    partial = {path: path.with_suffix(".partial") for path in (rows_path, queries_path)}
    rows_path.parent.mkdir(parents=True, exist_ok=True)
    try:
        embed(encode, texts.queries, arguments.query_prefix, partial[queries_path], str(queries_path))
        embed(encode, texts.rows, arguments.row_prefix, partial[rows_path], str(rows_path))
        for path, whole in partial.items():
            whole.replace(path)
    finally:
        for path in partial.values():
            path.unlink(missing_ok=True)


def main() -> None:
    arguments = parse_arguments()
    try:
        texts = read_texts(arguments)
        write_set(load_encoder(arguments), texts, arguments)
    except (ModuleNotFoundError, OSError, ValueError) as error:
        sys.exit(f"{Path(__file__).name}: {error}")


if __name__ == "__main__":
    main()
