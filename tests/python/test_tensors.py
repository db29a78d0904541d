"""Tensors of PyTorch and CuPy, on the host and on a GPU. Each test is skipped if its library is missing."""

import multiprocessing
import sys

import hrxdb
import numpy as np
import pytest
from harness import METRICS, PATIENCE_SECONDS, gaussian


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    return torch


@pytest.fixture(params=["torch", "cupy"])
def to_gpu(request, cuda):
    return (
        (lambda rows: cuda.tensor(rows).cuda())
        if request.param == "torch"
        else pytest.importorskip("cupy").asarray
    )


def host(tensor):
    assert tensor.__dlpack_device__()[0] != 1
    return tensor.cpu().numpy() if hasattr(tensor, "cpu") else tensor.get()


def assert_same(hits, expected):
    assert np.array_equal(host(hits.rows), expected.rows)
    assert np.array_equal(host(hits.scores), expected.scores, equal_nan=True)
    assert np.array_equal(hits.counts, expected.counts)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_on_the_host(torch, x, dtype):
    tensor = torch.tensor(x).to(getattr(torch, dtype)).requires_grad_()
    values = tensor.detach().float().numpy()
    assert np.array_equal(hrxdb.search(tensor, tensor[::7]).scores, hrxdb.search(values, values[::7]).scores)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_corpus_follows_its_tensor(request, torch, x, device):
    if device == "cuda":
        request.getfixturevalue("cuda")
    tensor = torch.tensor(x, device=device)
    docs = hrxdb.Corpus(tensor, sketch=8)
    assert docs.search(x[7], k=1).rows.tolist() == [7]
    tensor.copy_(tensor.flip(0))
    assert docs.search(x[7], k=1).rows.tolist() == [592]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8])
@pytest.mark.parametrize("dims", [64, 37])
def test_a_search_on_the_gpu(to_gpu, dtype, dims):
    rows, queries = (
        (gaussian(5001, dims, 1, np.float64) * 20).astype(dtype),
        gaussian(70, dims, 2, np.float32),
    )
    docs = hrxdb.Corpus(to_gpu(rows))
    for options in [
        *({"metric": metric} for metric in METRICS),
        {"k": 6000},
        {"k": 9, "min_score": 0.45},
        {"rows": (9, 14)},
    ]:
        assert_same(
            docs.search(to_gpu(queries), **options), hrxdb.search(rows, queries, device="cpu", **options)
        )
    assert docs._host is None
    assert_same(docs.search(queries[3]), hrxdb.search(rows, queries[3], device="cpu"))
    assert_same(
        hrxdb.search(to_gpu(rows)[::2, 3:30], to_gpu(queries)[:, 3:30]),
        hrxdb.search(rows[::2, 3:30], queries[:, 3:30]),
    )


def test_rows_are_not_copied(cuda):
    rows = cuda.randn(1_000_000, 256, device="cuda", dtype=cuda.float16)
    cuda.cuda.reset_peak_memory_stats()
    before = cuda.cuda.memory_allocated()
    assert hrxdb.search(rows, rows[[7, 999_999]], k=1).rows.tolist() == [[7], [999_999]]
    assert cuda.cuda.max_memory_allocated() - before < 1 << 20


def test_the_callers_stream(cuda, x):
    docs = hrxdb.Corpus(cuda.tensor(x).bfloat16().cuda())
    wanted, queries = cuda.tensor(x[:50]).cuda(), cuda.ones(50, 24, device="cuda")
    docs.search(queries)
    with cuda.cuda.stream(cuda.cuda.Stream()):
        cuda.cuda._sleep(500_000_000)
        queries.copy_(wanted)
        assert docs.search(queries, k=1).rows.ravel().tolist() == list(range(50))


def test_other_calls_return_their_results_to_the_gpu(to_gpu, x, q):
    rows = to_gpu(x)
    assert_same(hrxdb.graph(rows), hrxdb.graph(x))
    assert_same(hrxdb.search(rows, q, min_score=0.6), hrxdb.search(x, q, min_score=0.6))
    assert_same(hrxdb.search(x, to_gpu(q), only_rows=to_gpu(np.arange(5))), hrxdb.search(x, q, rows=(0, 5)))
    assert np.array_equal(host(hrxdb.dedup(rows, min_score=0.8).keep), hrxdb.dedup(x, min_score=0.8).keep)
    assert np.array_equal(host(hrxdb.kmeans(rows, 9).centroids), hrxdb.kmeans(x, 9).centroids)


def test_mistakes_on_the_gpu(to_gpu, x):
    bad = x.copy()
    bad[4] = np.nan
    for corpus, queries, words in [
        (bad, x, "row 4"),
        (x, bad, "row 4"),
        (x, x[:, :8], "8 values"),
        (x[0], x, "shape"),
        (x > 0, x, "bool"),
    ]:
        with pytest.raises(ValueError, match=words):
            hrxdb.search(to_gpu(corpus), to_gpu(queries))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_cannot_use_its_parents_gpu_but_does_not_hang(cuda, x):
    docs = hrxdb.Corpus(x, device="gpu")
    docs.search(x)

    def check():
        with pytest.raises(RuntimeError):
            docs.search(x)
        sys.exit(hrxdb.search(x, x[3], k=1, device="auto").rows.tolist() != [3])

    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(PATIENCE_SECONDS / 10)
    assert child.exitcode == 0
