"""GPUs that are hidden, full or faulty, played by the emulator."""

import json
import shutil

import harness
import numpy as np
import pytest
from harness import BIN, exact_output, gaussian, refused, run

SEARCH = ["docs.npy", "-q", "queries.npy"]
EMULATORS = ["emulator32", "emulator64", "emulator1201", "emulator942", "emulator950"]
REASONS = {"hidden": "no GPU found", "no-code": "no code that runs on it", "full": "free"}


def kernel_of(outcome):
    return json.loads(outcome.stderr.splitlines()[-1])["kernel"]


@pytest.fixture
def _emulator_as_cuda(tmp_path, monkeypatch):
    """Runs the tools from a copy of the build whose only GPU module is an emulator."""
    modules = tmp_path / "copy/lib/hrxdb"
    modules.mkdir(parents=True)
    shutil.copy(BIN.parent / "lib/hrxdb/emulator32.so", modules / "cuda.so")
    for library in BIN.parent.glob("lib/libhrxdb.so*"):
        shutil.copy(library, modules.parent, follow_symlinks=False)
    (tmp_path / "copy/bin").mkdir()
    shutil.copy(BIN / "hrxdb-batch", tmp_path / "copy/bin")
    monkeypatch.setattr(harness, "BIN", tmp_path / "copy/bin")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(modules.parent), prepend=":")


@pytest.mark.usefixtures("_emulator_as_cuda")
@pytest.mark.parametrize("device", ["gpu", "cuda", "cuda:0"])
@pytest.mark.parametrize("fault", REASONS)
def test_a_named_gpu_says_why_it_cannot_be_used(fault, device, docs, queries):
    env = {"HRXDB_EMULATOR_FAULT": fault}
    outcome = refused("batch", *SEARCH, "--device", device, env=env, status=3, saying=[REASONS[fault]])
    assert outcome.text == ""


@pytest.mark.usefixtures("_emulator_as_cuda")
def test_auto_leaves_a_faulty_gpu_for_the_cpu():
    # Only a large job is offered to a GPU. This one is cheap all the same, as no query has a cosine.
    np.save("docs.npy", np.zeros((50_000, 256), np.int8))
    np.save("queries.npy", np.zeros((4000, 256), np.int8))

    def search(fault):
        env = {"HRXDB_EMULATOR_FAULT": fault, "HRXDB_DEVICE": ""}
        outcome = run("batch", *SEARCH, "--threads", 1, "--stats", env=env, status=None)
        return json.loads(outcome.stderr.splitlines()[-1])["device"], outcome.status, outcome.text

    device, *answer = search("none")
    assert device == "cuda:0"
    for fault in REASONS:
        assert search(fault) == ("cpu", *answer)


def test_a_failed_allocation_shrinks_the_window():
    docs, queries = gaussian(40_000, 128), gaussian(3, 128, seed=1)
    np.save("docs.npy", docs)
    np.save("queries.npy", queries)
    env = {"HRXDB_EMULATOR_FAULT": "crowded"}
    found = run("batch", *SEARCH, "--device", "emulator32", "--stats", env=env)
    assert found.text == exact_output(docs, queries)
    assert 0 < json.loads(found.stderr)["bytes"]["vectors"] < docs.nbytes


@pytest.mark.parametrize("emulator", EMULATORS)
@pytest.mark.parametrize(("sketch", "bits"), [("none", 16), ("8", 8)])
def test_inexact_matrix_cores_give_way_with_one_warning(emulator, sketch, bits, docs):
    queries = gaussian(70, 24, seed=3)
    np.save("queries.npy", queries)
    search = ["batch", *SEARCH, "--device", emulator, "--sketch", sketch, "--stats"]

    sound = run(*search)
    assert kernel_of(sound) == f"mma-{bits}"
    assert "matrix cores" not in sound.stderr

    inexact = run(*search, env={"HRXDB_EMULATOR_FAULT": "inexact"})
    assert kernel_of(inexact) == f"plain-{bits}"
    assert inexact.stderr.count("matrix cores failed") == 1
    assert inexact.text == sound.text == exact_output(docs, queries)


def test_a_scan_of_bits_that_finds_nothing_gives_way():
    docs, queries = (np.random.default_rng(1).integers(256, size=(n, 16), dtype=np.uint8) for n in (300, 9))
    np.save("docs.npy", docs)
    np.save("queries.npy", queries)
    search = ["batch", *SEARCH, "--metric", "hamming", "--device", "emulator32", "--stats"]
    found = run(*search, env={"HRXDB_EMULATOR_FAULT": "empty-tiles"})
    assert kernel_of(found) == "rows-1"
    assert found.stderr.count("failed a test") == 2
    assert found.text == exact_output(docs, queries, metric="hamming")


def test_a_wrong_dot_instruction_is_avoided_or_is_an_error(docs, queries):
    np.save("queries.npy", queries[:1])
    search = ["batch", *SEARCH, "--device", "emulator32", "--sketch"]
    env = {"HRXDB_EMULATOR_FAULT": "bad-dot"}
    found = run(*search, 8, "--stats", env=env)
    assert kernel_of(found) == "mma-8"
    assert found.text == exact_output(docs, queries[:1])
    assert refused(*search, 4, "--quiet", env=env, status=3, saying=["accuracy", "--self-test"]).text == ""


def test_k_means_leaves_inexact_matrix_cores_and_refuses_empty_scans(docs):
    cluster = ["kmeans", "docs.npy", "-k", 70, "--rounds", 2, "-o", "centroids.npy", "--device"]
    found = run(*cluster, "emulator32", env={"HRXDB_EMULATOR_FAULT": "inexact"})
    assert found.stderr.count("matrix cores failed") == 1
    assert found.text == run(*cluster, "cpu").text
    env = {"HRXDB_EMULATOR_FAULT": "empty-tiles"}
    refused(*cluster, "emulator32", "--quiet", env=env, status=3, saying=["accuracy"])


@pytest.mark.parametrize("metric", ["cosine", "ip", "l2"])
def test_matrix_cores_that_flush_subnormals_lose_no_hit(metric):
    docs = (gaussian(2000, 24, dtype=np.float32) * 4e-5).astype(np.float16)
    queries = gaussian(20, 24, seed=1, dtype=np.float32) * np.float32(4e-5)
    np.save("docs.npy", docs)
    np.save("queries.npy", queries)
    found = run("batch", *SEARCH, "--metric", metric, "--device", "emulator64", "--sketch", "none", "--stats")
    assert kernel_of(found) == "mma-16"
    assert found.text == exact_output(docs, queries, metric=metric)
