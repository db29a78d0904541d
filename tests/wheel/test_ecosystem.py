"""The README's first example, with a real model; the manual's replacements for libraries; data frames."""

import os
import re
import subprocess

import faiss
import hrxdb
import numpy as np
import pandas
import polars
import pytest
import umap
from harness import BIN, ROOT
from sentence_transformers import SentenceTransformer, util
from sklearn.manifold import trustworthiness

SAMPLE = ROOT / "scripts/sample"
TEXTS = (SAMPLE / "sentences.txt").read_text(encoding="utf-8").splitlines()
X = np.float32(np.load(SAMPLE / "sentences.npy"))
REPLACEMENTS, UMAP = re.findall(
    r"```python\n(.*?)```", (ROOT / "man/hrxdb-python.3.md").read_text(), re.DOTALL
)


@pytest.fixture(scope="module")
def model():
    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")


def test_the_readmes_first_example(tmp_path):
    example = re.search(r"```console\n\$ (.*)\n\$ (.*)\n(.*)\n(.*)\n", (ROOT / "README.md").read_text())
    embed, search, question, answer = example.groups()
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    script = f"set -eo pipefail; {embed}; {search}"
    assert (
        subprocess.check_output(["bash", "-c", script], input=question, text=True, cwd=tmp_path, env=env)
        == answer + "\n"
    )


def test_a_model_in_a_folder_and_its_prompts(tmp_path, model):
    model.prompts = {"query": "asked: ", "document": "told: "}
    model.save(str(tmp_path / "model"))
    for options, prompt in [([], "told: "), (["--query"], "asked: "), (["--prompt", "x "], "x ")]:
        command = [BIN / "hrxdb-embed", "--model", tmp_path / "model", "-o", tmp_path / "a.npy", *options]
        subprocess.run(command, input="the sea\n", text=True, check=True)
        assert np.load(tmp_path / "a.npy") == pytest.approx(model.encode([prompt + "the sea"]), abs=1e-5)


def test_the_replacements(model):
    texts = [*TEXTS[:60], TEXTS[3].upper(), TEXTS[7] + " Indeed."]
    q = model.encode(["Why does the sea rise and fall?", "How is bread made?"])
    names = {"hrxdb": hrxdb, "x": X, "q": q, "model": model, "sentences": texts, "texts": texts}
    exec(REPLACEMENTS, names)

    distances, indices = faiss.knn(q, X, 10)
    assert np.array_equal(names["indices"], indices)
    assert names["distances"] == pytest.approx(distances, abs=1e-5)
    assert names["rows"].tolist() == [
        [hit["corpus_id"] for hit in hits] for hits in util.semantic_search(q, X)
    ]
    mined = {(a, b) for score, a, b in util.paraphrase_mining(model, texts) if score >= 0.8}
    assert set(zip(names["a"], names["b"], strict=True)) == mined >= {(3, 60), (7, 61)}
    assert np.flatnonzero(~names["keep"]).tolist() == [60, 61]


def test_umap():
    names = {"umap": umap, "x": X}
    exec(UMAP, names)
    assert trustworthiness(X, names["points"]) > 0.8


@pytest.mark.parametrize("library", [pandas, polars])
def test_a_data_frame(library):
    frame = library.DataFrame({"id": TEXTS, "length": list(map(len, TEXTS)), "vector": X.tolist()})
    hits = hrxdb.search(frame, X[:5], where="length > 70")
    assert np.array_equal(
        hits.rows, hrxdb.search(X, X[:5], only_rows=[len(text) > 70 for text in TEXTS]).rows
    )
    assert hits.to_arrow("length")["length"].to_pylist() == [len(text) for text in hits.ids.flat]
    assert np.array_equal(hrxdb.search(frame["vector"], frame["vector"]).rows, hrxdb.search(X, X).rows)
    assert polars.DataFrame(hits).height == 50
