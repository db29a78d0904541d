"""What pip has installed, in an environment that has only NumPy beside it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import hrxdb
import numpy as np
from harness import BIN, ROOT, run

SAMPLE = ROOT / "scripts/sample/sentences.npy"


def test_it_is_the_installed_package():
    assert Path(hrxdb.__file__).is_relative_to(sys.prefix)
    assert {"py.typed", "_native.pyi"} <= {path.name for path in Path(hrxdb.__file__).parent.iterdir()}


def test_the_tools_are_native_and_need_nothing_of_the_checkout():
    tools = {path.stem for path in ROOT.glob("tools/hrxdb*.cpp")}
    assert len(tools) > 10
    binaries = [*(BIN / tool for tool in tools), *BIN.parent.glob("libexec/hrxdb/**/*.so")]
    for binary in binaries:
        assert binary.read_bytes().startswith(b"\x7fELF")
        assert not re.search(f"not found|{ROOT}", subprocess.check_output(["ldd", binary], text=True))
    for tool in tools:
        assert hrxdb.__version__ in subprocess.check_output([BIN / tool, "--version"], text=True)


def test_the_manual():
    pages = {page.name for page in BIN.parent.glob("share/man/man?/*")}
    assert pages == {source.stem for source in ROOT.glob("man/*.md")}


def test_the_tools_and_the_module_agree_through_parquet(tmp_path):
    run("gather", SAMPLE, "--all", "-o", tmp_path / "a.parquet")
    lines = subprocess.check_output([BIN / "hrxdb", "query", SAMPLE, "-q", SAMPLE], env={}).splitlines()
    expected = [[hit["row"] for hit in json.loads(line)["hits"]] for line in lines]
    assert hrxdb.search(tmp_path / "a.parquet", np.load(SAMPLE)).rows.tolist() == expected


def test_embed_says_what_it_lacks():
    done = subprocess.run([BIN / "hrxdb", "embed"], input="words", capture_output=True, text=True)
    assert (done.returncode, "hrxdb[embed]" in done.stderr) == (1, True)
