"""How hrxdb-embed reads and writes, with a mock in place of the model. tests/wheel tries a real one."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import PATIENCE_SECONDS, ROOT, contents, exported, read_until
from hrxdb.embed import parser

MOCK = """
import numpy as np
class SentenceTransformer:
    def __init__(self, name, device):
        if name == "missing":
            raise OSError("no such model")
    def encode_document(self, texts, prompt, is_query=0, **options):
        return np.float32([[len((prompt or "") + text) / 3, is_query, len(texts)] for text in texts])
    def encode_query(self, texts, prompt, **options):
        return self.encode_document(texts, prompt, 1)
"""
COMMAND = [sys.executable, "-m", "hrxdb.embed"]
TEXTS = ['süß, "quoted"', "", "=1+1"]


@pytest.fixture(autouse=True)
def _mock(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("mock")
    (folder / "sentence_transformers.py").write_text(MOCK)
    (folder / "transformers/utils").mkdir(parents=True)
    (folder / "transformers/__init__.py").touch()
    (folder / "transformers/utils/logging.py").write_text("def disable_progress_bar(): pass")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


def embed(*arguments, stdin=b"", status=0):
    done = subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == status, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()] if status == 0 else done.stderr.decode()


@pytest.mark.parametrize(
    ("name", "content", "ids"),
    [
        ("a.txt", '\ufeffsüß, "quoted"\r\n\r\n=1+1', [1, 2, 3]),
        ("mac.txt", 'süß, "quoted"\r\r=1+1\r', [1, 2, 3]),
        ("a.csv", '\ufeffid,text\r\n007,"süß, ""quoted"""\r\n8,\r\n9,=1+1\r\n', ["007", "8", "9"]),
        ("excel.csv", ';\nID;Text\n7;süß, "quoted"\n;\n8;\n  \n9;=1+1\n;;\n', ["7", "8", "9"]),
        ("tabs.csv", ' text \t id\nsüß, "quoted"\t7\n\t8\n=1+1\t9\n', ["7", "8", "9"]),
        ("bars.csv", 'a,b|"text"\n|süß, "quoted"\n0|\n|=1+1\n', [1, 2, 3]),
        ("single.csv", 'text\n"süß, ""quoted"""\n""\n\n=1+1\n', [1, 2, 3]),
        ("cases.jsonl", "\n".join(json.dumps({"Text": "no", "text": t, "Id": 5}) for t in TEXTS), [5] * 3),
        ("a.jsonl", "\n".join(json.dumps({"_id": 5, "text": text}) for text in TEXTS) + "\n\n", [5] * 3),
    ],
)
def test_files_as_people_save_them(name, content, ids):
    Path(name).write_bytes(content.encode())
    assert [(record["id"], record["text"]) for record in embed(name)] == list(zip(ids, TEXTS, strict=True))


@pytest.mark.parametrize(("name", "delimiter"), [("a.tsv", "\t"), ("a.csv", ",")])
def test_a_quote_that_does_not_enclose_its_cell_is_text(name, delimiter):
    cells = {
        '"Hi" she said': '"Hi" she said',
        'a 5" nail': 'a 5" nail',
        '""twice"" over': '""twice"" over',
        '"one|""two"" three"': f'one{delimiter}"two" three',
        '"one\n""two"" three"': 'one\n"two" three',
    }
    lines = ["more|id|text", *(f'"x" y|"7"|{cell}' for cell in cells)]
    Path(name).write_text("\n".join(lines).replace("|", delimiter))
    assert [(record["id"], record["text"]) for record in embed(name)] == [("7", t) for t in cells.values()]


@pytest.mark.parametrize("writer", ["new_file", "new_stream"])
def test_both_formats_of_arrow(writer):
    pa = pytest.importorskip("pyarrow")
    texts = pa.table({"Text": TEXTS, "ID": [7, 8, 9]})
    with getattr(pa.ipc, writer)("a.arrow", texts.schema) as file:
        file.write_table(texts)
    assert {record["id"]: record["text"] for record in embed("a.arrow")} == dict(enumerate(TEXTS, 7))


def test_every_output_holds_the_same(table):
    import pyarrow.parquet as pq

    arguments = ["docs.parquet", "--text-field", "lang", "--query", "--prompt", "q: "]
    expected = [(f"doc-{row}", [1.6666666, 1, 600]) for row in range(600)]
    for output, ids in [("a.jsonl", []), ("a.parquet", []), ("a.npy", ["--ids", "ids.txt"])]:
        embed(*arguments, "-o", output, "--ids-out", "ids.txt")
        assert exported(output, *ids) == expected
    assert pq.read_table("a.parquet")["text"] == table["lang"]


def test_a_long_pipe_is_batched():
    embed("-o", "a.npy", stdin=b"some words\n" * 30_000)
    vectors = np.load("a.npy")
    assert vectors.shape == (30_000, 3)
    assert (vectors[:, 0] == np.float32(10 / 3)).all()
    assert np.median(vectors[:, 2]) > 100


def test_a_typed_line_is_answered_at_once():
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for text in ["first", "second"]:
            process.stdin.write(f"{text}\n".encode())
            assert json.loads(read_until(process.stdout))["text"] == text


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("missing.txt -o old.jsonl", 1, "missing.txt"),
        ("missing.parquet -o old.jsonl", 1, "No such file"),
        ("latin.txt -o old.jsonl", 1, "line 2 is not UTF-8"),
        ("a.csv -o old.jsonl", 1, "no 'text', only: id, body"),
        ("open.tsv -o old.jsonl", 1, "starts on line 3"),
        ("wide.csv -o old.jsonl", 1, "line 2: it has more fields"),
        ("old.jsonl -o new.npy", 1, "None in 'text'"),
        ("a.csv --text-field body --model missing -o old.jsonl", 1, "no such model"),
        ("-o old.jsonl", 1, "no text"),
        ("latin.txt --text-field body", 2, "no fields"),
        ("--input-format parquet", 2, "not from a pipe"),
        ("old.jsonl -o old.jsonl", 2, "would change"),
        ("a.csv -o out.txt", 2, "--format"),
        ("a.csv --format npy -o old.jsonl", 2, "conflicts"),
        ("a.csv --format npy", 2, "pipe"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(arguments, status, words):
    Path("open.tsv").write_text('text\nfine\n"never\nclosed\n')
    Path("wide.csv").write_text("text\none, two\n")
    Path("latin.txt").write_bytes("fine\nsüß\n".encode("latin-1"))
    Path("a.csv").write_text("id,body\n1,words\n")
    Path("old.jsonl").write_text('{"text":null}\n')
    before = contents()
    (line,) = embed(*arguments.split(), status=status).splitlines()
    assert line.startswith("hrxdb-embed: ")
    assert words in line
    assert contents() == before


def test_the_manual_has_every_option():
    page = (ROOT / "man/hrxdb-embed.1.md").read_text()
    terms = re.findall(r"\*\*(--[\w-]+)\*\*.*\n: ", page)
    assert set(terms) == set(re.findall(r"--[\w-]+", parser().format_usage())) | {"--output"}
