"""hrxdb-info --self-test passes a sound device, and names what is wrong with a faulty one."""

import pytest
from harness import refused, run

KERNELS = {f"{scan}-{bits}" for scan in ("rows", "plain", "mma") for bits in (16, 8, 1)} | {
    "rows-4",
    "plain-head32",
}


def self_test(device, fault="", status=0):
    """The lines of the checks, and the summary."""
    env = {"HRXDB_EMULATOR_FAULT": fault}
    *checks, summary = run("info", "--self-test", "--device", device, env=env, status=status).records
    assert summary["checks"] == len(checks)
    assert summary["failed"] == sum(not check["passed"] for check in checks)
    assert summary["passed"] == (status == 0)
    return checks, summary


def test_the_report_names_the_chip_its_runtime_and_its_scans():
    (start, speed, *checks), _ = self_test("emulator1201")
    assert (start["architecture"], start["runtime"]) == ("gfx1201", "HIP 7.0.0")
    assert start["scans"] == ["rows", "plain", "mma"]
    assert {
        check["kernel"] for check in checks if check["check"] in ("search", "structured-search", "hamming")
    } == KERNELS
    assert {check["check"] for check in checks} >= {"k-means", "vote", "ivf-pq", "top-k", "stream-api"}
    assert [search["kernel"] for search in speed["searches"]] == ["rows-16", "mma-16", "rows-8", "mma-8"]
    for search in speed["searches"]:
        ratio = search["ms"] / speed["read_control"]["ms"]
        assert search["times_read_control"] == pytest.approx(ratio, rel=0.02)


def test_a_scan_that_gave_way_fails_it():
    checks, _ = self_test("emulator32", "inexact", status=3)
    problems = [check["problem"] for check in checks if not check["passed"]]
    assert "matrix cores failed" in problems[0]
    assert "plain-16 ran in place of mma-16" in problems


def test_a_wrong_answer_fails_it():
    checks, _ = self_test("emulator32", "bad-sums", status=3)
    problems = {check["check"]: check["problem"] for check in checks if not check["passed"]}
    assert set(problems) == {"columns-32", "columns-64"}
    assert all("differs from the CPU's" in problem for problem in problems.values())


def test_with_no_name_it_takes_the_cpu_and_says_why_it_takes_no_gpu():
    lines = run(
        "info", "--self-test", env={"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
    ).records
    assert [line["device"] for line in lines if "checks" in line] == ["cpu"]
    assert [line["device"] for line in lines if "problem" in line] == ["cuda", "hip"]


def test_a_gpu_passes_within_a_minute(gpu):
    _, summary = self_test(gpu)
    assert summary["seconds"] < 60


def test_mistakes(docs):
    refused("info", "--self-test", "docs.npy", status=2, saying=["no file"])
    refused("info", "--device", "cpu", status=2, saying=["--self-test"])
    refused("info", "--self-test", "--device", "emulator32:1", status=3, saying=["cannot use"])
