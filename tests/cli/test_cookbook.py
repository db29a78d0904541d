"""The commands of hrxdb-cookbook(7), taken from the page and run on the bundled sample.

A mock of hrxdb-embed looks up the sample's stored embeddings. Set HRXDB_TEST_PYTHON to the bin/ of an
environment that has the real one and umap-learn, and the recipes use those instead.
"""

import datetime
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from graph_oracle import exact_matches
from harness import (
    BIN,
    PATIENCE_SECONDS,
    ROOT,
    exact_hits,
    exact_maxsim,
    exact_scores,
    json_lines,
    recall_of,
    write_lines,
)

SAMPLE = ROOT / "scripts/sample"
SENTENCES = (SAMPLE / "sentences.txt").read_text(encoding="utf-8").splitlines()
QUESTIONS = (SAMPLE / "questions.txt").read_text(encoding="utf-8").splitlines()
# The model ignores case, so these repeat rows 5, 5 and 40.
TEXTS = [*SENTENCES, SENTENCES[5].upper(), SENTENCES[5].lower(), SENTENCES[40].upper()]
IDS = [f"d{row}" for row in range(len(TEXTS))]

REAL_TOOLS = os.environ.get("HRXDB_TEST_PYTHON")
STAND_IN = f"""#!{sys.executable}
import json, pathlib, sys

vectors = json.loads(pathlib.Path(__file__).with_name("vectors.json").read_text())
for number, text in enumerate(sys.stdin.read().splitlines(), 1):
    print(json.dumps({{"id": number, "text": text, "vector": json.loads(vectors[text.lower()])}}))
"""


def read_recipes():
    """By title: for each block of commands, its text and the output that the page shows, if any."""
    page = (ROOT / "man/hrxdb-cookbook.7.md").read_text()
    blocks = re.compile(
        r"^```sh\n(.*?)^```\n(?:\n[^\n]* prints:\n\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE
    )
    sections = (section.split("\n", 1) for section in page.split("\n## ")[1:])
    return {title: found for title, text in sections if (found := blocks.findall(text))}


RECIPES = read_recipes()


class Kitchen:
    """A folder in which the first recipe has been followed."""

    def __init__(self, folder):
        self.folder = folder
        tools = os.path.abspath(REAL_TOOLS) if REAL_TOOLS else Path(sys.executable).parent
        self.env = os.environ | {"PATH": f"{BIN}:{tools}:{os.environ['PATH']}"}
        if not REAL_TOOLS:
            self.install_stand_in()
        write_lines(folder / "docs.tsv", map("\t".join, zip(IDS, TEXTS, strict=True)))
        self.first_outputs = self.follow("SEMANTIC SEARCH")
        self.rows = self.vectors_of("docs.hrx")
        self.questions = np.float32(
            [json.loads(line)["vector"] for line in self.shell(f"hrxdb-embed < {SAMPLE}/questions.txt")]
        )

    def install_stand_in(self):
        vectors = dict(zip(SENTENCES, np.load(SAMPLE / "sentences.npy").tolist(), strict=True))
        for line in (SAMPLE / "questions.jsonl").read_text(encoding="utf-8").splitlines():
            vectors[json.loads(line)["id"]] = json.loads(line)["vector"]
        library = self.folder / "stand-in"
        library.mkdir()
        (library / "vectors.json").write_text(json.dumps({t.lower(): str(v) for t, v in vectors.items()}))
        (library / "hrxdb-embed").write_text(STAND_IN)
        (library / "hrxdb-embed").chmod(0o755)
        self.env["PATH"] = f"{library}:{self.env['PATH']}"

    def shell(self, commands):
        """The lines of output. No hrxdb tool may have anything to warn of."""
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", commands],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS * (5 if REAL_TOOLS else 1),
            check=False,
        )
        assert done.returncode == 0, done.stderr
        assert "hrxdb-" not in done.stderr
        return done.stdout.splitlines()

    def follow(self, title):
        """Each block's lines of output. Those that need another project's tool run only with it."""
        outputs = []
        for commands, shown in RECIPES[title]:
            if not REAL_TOOLS and "umap" in commands:
                continue
            outputs.append(self.shell(commands))
            assert not shown or outputs[-1] == shown.splitlines()
        return outputs

    def vectors_of(self, corpus):
        self.shell(f"hrxdb-gather {corpus} --all -o gathered.npy")
        return np.load(self.folder / "gathered.npy")

    def ids_of(self, corpus):
        return self.shell(f"hrxdb-gather {corpus} --all | jq -r .id")


@pytest.fixture(scope="module")
def kitchen_once(tmp_path_factory):
    return Kitchen(tmp_path_factory.mktemp("kitchen"))


@pytest.fixture
def kitchen(kitchen_once, monkeypatch):
    monkeypatch.chdir(kitchen_once.folder)
    return kitchen_once


def table(path):
    return [line.split("\t") for line in Path(path).read_text(encoding="utf-8").splitlines()]


def best_rows(rows, queries, **options):
    return [[row for row, _ in hits] for hits in exact_hits(rows, queries, **options)]


def test_no_recipe_goes_untested():
    assert all(f'follow("{title}")' in Path(__file__).read_text() for title in RECIPES)
    assert RECIPES["SEMANTIC SEARCH"][-1][1]


def test_semantic_search(kitchen):
    assert kitchen.ids_of("docs.hrx") == IDS
    assert kitchen.first_outputs[-1] == [
        TEXTS[row] for row in best_rows(kitchen.rows, kitchen.questions, k=2)[2]
    ]


@pytest.fixture
def data_set(kitchen, pa):
    """Saves docs/, in which the first 30 rows are German, and later rows are newer and better rated."""
    numbers = range(len(TEXTS))
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(row) for row in numbers]
    rows = pa.table(
        {"id": IDS, "text": TEXTS, "day": days, "rating": numbers, "embedding": list(kitchen.rows)}
    )
    for lang, part in ("de", rows[:30]), ("en", rows[30:]):
        Path(f"docs/lang={lang}").mkdir(parents=True, exist_ok=True)
        pa.parquet.write_table(part, f"docs/lang={lang}/part-0.parquet")
    return rows


def test_searching_a_data_set(kitchen, pa, data_set):
    write_lines("questions.txt", QUESTIONS)
    kitchen.follow("SEARCHING A DATA SET")
    hits = pa.parquet.read_table("hits.parquet")
    assert hits.column_names == ["query", "query_id", "rank", "row", "id", "score", "text", "day"]
    expected = best_rows(kitchen.rows, kitchen.questions, k=3, excluded=range(60))
    assert hits["text"].to_pylist() == [TEXTS[row] for rows in expected for row in rows]


def test_deduplication(kitchen, pa, data_set):
    vectors = [kitchen.questions[0], np.float32(kitchen.rows[7]), kitchen.questions[0]]
    Path("today").mkdir()
    pa.parquet.write_table(pa.table({"id": ["new", "old", "again"], "embedding": vectors}), "today/0.parquet")
    pairs, *_ = kitchen.follow("DEDUPLICATION")
    close = np.argwhere(np.triu(exact_scores(kitchen.rows, kitchen.rows, "cosine") >= 0.9, 1))
    assert sorted(line.split("\t")[1:] for line in pairs) == sorted([TEXTS[a], TEXTS[b]] for a, b in close)
    assert kitchen.ids_of("unique") == [id_ for row, id_ in enumerate(IDS) if row not in close[:, 0]]
    assert kitchen.ids_of("new") == ["new"]


def test_matching_two_lists(kitchen):
    write_lines("left.txt", QUESTIONS)
    write_lines("right.txt", SENTENCES)
    _, lines = kitchen.follow("MATCHING TWO LISTS")
    matches = exact_matches(kitchen.vectors_of("left.hrx"), kitchen.vectors_of("right.hrx"))
    matches.sort(key=lambda match: -match["margin"])
    assert lines == [f"{m['margin']}\t{QUESTIONS[m['a']]}\t{SENTENCES[m['b']]}" for m in matches] != []


def test_choosing_a_matryoshka_width(kitchen):
    write_lines("questions.txt", QUESTIONS)
    (lines,) = kitchen.follow("CHOOSING A MATRYOSHKA WIDTH")
    truth = best_rows(kitchen.rows, kitchen.questions)
    expected = {
        width: recall_of(best_rows(kitchen.rows[:, :width], kitchen.questions[:, :width]), truth)
        for width in (64, 128, 256)
    }
    assert {int(width): float(recall) for width, recall in map(str.split, lines)} == pytest.approx(expected)


def test_late_interaction(kitchen):
    # Each sentence's embedding stands in for that of a token.
    lengths = [3, 1, 8] * 20
    documents = np.split(kitchen.rows[: sum(lengths)], np.cumsum(lengths)[:-1])
    queries = [kitchen.questions[:2], kitchen.questions[2:]]
    np.save("tokens.npy", np.concatenate(documents))
    write_lines("lengths.txt", lengths)
    write_lines("names.txt", IDS[: len(lengths)])
    Path("tokens.jsonl").write_text(json_lines({"id": f"q{i}", "vector": q} for i, q in enumerate(queries)))
    Path("first.jsonl").write_text(
        json_lines({"hits": [{"id": IDS[row]} for row in range(i, 60, 4)]} for i in range(2))
    )
    kitchen.follow("LATE INTERACTION")
    order = np.argsort(-exact_maxsim(documents, queries), axis=1, kind="stable")
    for name, expected in [
        ("maxsim.trec", [row for rows in order for row in rows]),
        ("reranked.trec", [row for i, rows in enumerate(order) for row in rows[rows % 4 == i][:10]]),
    ]:
        assert [line.split()[2] for line in Path(name).read_text().splitlines()] == [IDS[r] for r in expected]


def test_hard_negatives(kitchen, pa, data_set):
    # With the third best row as the answer, the margin has rows to leave out.
    answers = [rows[2] for rows in best_rows(kitchen.rows, kitchen.questions)]
    positives = [[IDS[row]] for row in answers]
    pairs = pa.table({"question": QUESTIONS, "embedding": list(kitchen.questions), "positive_ids": positives})
    pa.parquet.write_table(pairs, "pairs.parquet")
    kitchen.follow("HARD NEGATIVES")
    expected = []
    for text, answer, query in zip(QUESTIONS, answers, kitchen.questions, strict=True):
        (scores,) = exact_scores(kitchen.rows, [query], "cosine")
        (rows,) = best_rows(
            kitchen.rows, [query], k=5, excluded=np.flatnonzero(scores > 0.95 * scores[answer])
        )
        expected += [(text, TEXTS[answer], TEXTS[row]) for row in rows]
    lines = pa.parquet.read_table("negatives.parquet").to_pylist()
    assert [(line["query_question"], line["scored_text"], line["text"]) for line in lines] == expected


def test_topics(kitchen, pa, data_set):
    kitchen.follow("TOPICS")
    topics = pa.parquet.read_table("topics.parquet").to_pydict()
    assert (topics["id"], topics["text"], set(topics["label"])) == (IDS[30:], TEXTS[30:], set(range(8)))


def test_decontamination(kitchen):
    write_lines("test.txt", [QUESTIONS[0], SENTENCES[5], SENTENCES[100]])
    kitchen.follow("DECONTAMINATION")
    leaked = {SENTENCES[5].lower(), SENTENCES[100].lower()}
    assert kitchen.ids_of("clean.hrx") == [
        IDS[row] for row, text in enumerate(TEXTS) if text.lower() not in leaked
    ]
    assert {cells[0] for cells in table("leaks.tsv")} == {"1", "2"}


def test_a_trec_run(kitchen):
    rankings = best_rows(kitchen.rows, kitchen.questions, k=1000)
    write_lines("topics.tsv", (f"t{number}\t{text}" for number, text in enumerate(QUESTIONS)))
    write_lines("qrels.txt", (f"t{number} 0 {IDS[rows[0]]} 1" for number, rows in enumerate(rankings)))
    outputs = kitchen.follow("A TREC RUN")
    run = [line.split() for line in Path("run.trec").read_text().splitlines()]
    assert [[*cells[:4], cells[5]] for cells in run] == [
        [f"t{number}", "Q0", IDS[row], str(rank), "minilm"]
        for number, rows in enumerate(rankings)
        for rank, row in enumerate(rows, 1)
    ]
    assert json.loads(outputs[-1][0])["ndcg"] == 1


def test_ground_truth(kitchen):
    base = kitchen.rows[: len(SENTENCES)]
    for name, vectors in ("base", base), ("query", kitchen.questions):
        np.insert(np.float32(vectors).view(np.int32), 0, vectors.shape[1], axis=1).tofile(f"{name}.fvecs")
    truth = np.array(best_rows(base, kitchen.questions, k=100, metric="l2sq"))
    np.save("found.npy", truth[:, 2:12])
    _, (report,) = kitchen.follow("GROUND TRUTH FOR AN ANN BENCHMARK")
    assert np.fromfile("truth.bigann", np.int32, 2 + truth.size).tolist() == [*truth.shape, *truth.flat]
    assert json.loads(report)["recall"] == 0.8


def test_a_graph_for_umap(kitchen):
    kitchen.follow("A GRAPH FOR UMAP")
    nearest = best_rows(kitchen.rows, kitchen.rows, k=15, metric="cosine-distance")
    expected = [[row, *(other for other in rows if other != row)] for row, rows in enumerate(nearest)]
    assert np.load("neighbours.npy").tolist() == expected
    distances = np.take_along_axis(
        exact_scores(kitchen.rows, kitchen.rows, "cosine-distance"), np.array(expected), 1
    )
    assert np.load("distances.npy") == pytest.approx(distances, abs=1e-7)
    if REAL_TOOLS:
        assert np.load("map.npy").shape == (len(TEXTS), 2)


def test_the_best_photo_of_each_album(kitchen):
    photos = [
        {"id": f"IMG_{row:04}", "embedding": vector, "album": f"album {row // 12}", "year": 2018 + row % 5}
        for row, vector in enumerate(kitchen.rows)
    ]
    Path("photos.jsonl").write_text(json_lines(photos))
    best = {}
    for row in best_rows(kitchen.rows, kitchen.rows[2:3], k=len(photos), excluded=[2])[0]:
        if photos[row]["year"] >= 2020:
            best.setdefault(photos[row]["album"], photos[row]["id"])
    assert (
        kitchen.follow("THE BEST PHOTO OF EACH ALBUM")[-1] == ["\t".join(pair) for pair in best.items()][:3]
    )


def test_a_walk(kitchen):
    walk = [0]
    for _ in range(20):
        walk += best_rows(kitchen.rows, [kitchen.rows[walk[-1]]], k=1, excluded=walk)[0]
    (steps,) = kitchen.follow("A WALK THAT NEVER REVISITS A ROW")
    assert [step.split()[0] for step in steps] == [IDS[row] for row in walk[1:]]
