"""hrxdb-embed: turns text into embeddings with a sentence-transformers model. See hrxdb-embed(1)."""

import argparse
import os
import signal
import sys
from typing import Any

from hrxdb import __version__
from hrxdb.embed.errors import UsageError
from hrxdb.embed.texts import INPUT_FORMATS, read_texts
from hrxdb.embed.writers import WRITERS, open_writer

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
EXAMPLES = """examples:
  hrxdb-embed notes.txt -o notes.parquet
  hrxdb-embed --query | hrxdb-query notes.parquet -k 3 --show text
  hrxdb-embed docs.csv --text-field body --model intfloat/e5-small-v2 --prompt 'passage: ' -o docs.parquet"""


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        "hrxdb-embed",
        description="Embed lines of text, or a table's column, with a sentence-transformers model.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = made.add_argument
    add("input", nargs="?", default="-", metavar="INPUT", help="text or a table (default: stdin)")
    add("--input-format", choices=INPUT_FORMATS, help="default: from the suffix, or else lines")
    add("--text-field", metavar="NAME", help="the table's column of text (default: text)")
    add("--id-field", metavar="NAME", help="its column of ids (default: id or _id, or else the position)")
    model = os.environ.get("HRXDB_MODEL") or DEFAULT_MODEL
    add("--model", default=model, metavar="NAME", help=f"a name or folder (default: {model})")
    add("--query", action="store_true", help="use the model's prompt for queries, not that for documents")
    add("--prompt", metavar="TEXT", help="put this before each text instead")
    add("--device", metavar="NAME", help="as PyTorch names it (default: a GPU if there is one)")
    add("--batch", type=int, default=32, metavar="N", help="texts in one pass of the model (default: 32)")
    add("-o", "--output", default="-", metavar="FILE", help="default: JSON Lines on stdout")
    add("--format", choices=WRITERS, help="default: from the suffix of the -o file")
    add("--ids-out", metavar="FILE", help="also write the ids here, one on each line")
    add("--version", action="version", version=f"hrxdb-embed {__version__}")
    return made


def load_model(name: str, device: str | None) -> Any:  # noqa: ANN401
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    try:
        return SentenceTransformer(name, device=device)
    except (OSError, RuntimeError, ValueError, AssertionError) as error:
        raise ValueError(f"cannot load the model {name}: {error}") from error


def embed(args: argparse.Namespace) -> None:
    batches = read_texts(args.input, args.input_format, args.text_field, args.id_field)
    with open_writer(args.output, args.format, args.ids_out, args.input) as write:
        model = load_model(args.model, args.device)
        encode = model.encode_query if args.query else model.encode_document
        if args.input == "-" and sys.stdin.isatty():
            print("Type a line of text, or Ctrl-D to end.", file=sys.stderr)
        for ids, texts in batches:
            write(
                ids, texts, encode(texts, prompt=args.prompt, batch_size=args.batch, show_progress_bar=False)
            )


def main() -> None:
    args = parser().parse_args()
    if args.batch < 1:
        parser().error("--batch must be at least 1")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Unfinished files are removed.
    try:
        embed(args)
    except (BrokenPipeError, KeyboardInterrupt) as stop:
        number = signal.SIGPIPE if isinstance(stop, BrokenPipeError) else signal.SIGINT
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    except ModuleNotFoundError as error:
        sys.exit(f"hrxdb-embed: {error}\nhint: install hrxdb with its extra, as hrxdb[embed]")
    except (OSError, ValueError) as error:
        print(f"hrxdb-embed: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
