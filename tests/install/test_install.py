"""cmake --install gives tools that work from any prefix, with or without their modules."""

import json
import re
import shutil

import pytest
from programs import BUILD, ROOT, SAMPLE, output_of

# For each module, a command line that needs it, and the exit status without it.
NEEDS = {
    "arrow": (["--input-format", "parquet"], 1),
    "hdf5": (["--input-format", "hdf5"], 1),
    "cuda": (["--device", "cuda"], 3),
    "hip": (["--device", "hip"], 3),
    "mpi": (["--mpi"], 3),
}


@pytest.fixture
def lone_search(prefix, library, tmp_path):
    """A search by a copy of the tool that has no modules, and the empty folder where it looks for them."""
    folder = tmp_path / library.parent.relative_to(prefix) / "hrxdb"
    folder.mkdir(parents=True)
    (tmp_path / "bin").mkdir()
    return [shutil.copy(prefix / "bin/hrxdb-batch", tmp_path / "bin"), SAMPLE, "-q", SAMPLE], folder


def test_every_tool_runs_with_the_same_back_ends(prefix):
    built = sorted(BUILD.glob("bin/hrxdb-*"))
    assert built
    for tool in built:
        assert output_of(prefix / "bin" / tool.name, "--version") == output_of(tool, "--version")


def test_nothing_needs_the_build_folder_or_the_current_one(prefix, library, modules):
    built = {module.name for module in BUILD.glob("lib/hrxdb/*.so") if not module.match("emulator*")}
    assert {module.name for module in modules} == built
    for binary in [*prefix.glob("bin/*"), library, *modules]:
        assert "not found" not in output_of("ldd", binary)
        (runpath,) = re.findall(r"R(?:UN)?PATH +(.*)", output_of("objdump", "-p", binary))
        for folder in runpath.split(":"):
            assert folder.startswith(("$ORIGIN", "/"))
            assert not folder.startswith((str(BUILD), str(ROOT)))


def test_a_linked_tool_searches_the_sample(prefix, tmp_path):
    (tmp_path / "search").symlink_to(prefix / "bin/hrxdb-query")
    lines = output_of(tmp_path / "search", SAMPLE, "-q", SAMPLE, "-k", "1").splitlines()
    assert len(lines) > 100
    assert [json.loads(line)["hits"] for line in lines] == [
        [{"row": row, "score": 1}] for row in range(len(lines))
    ]


def test_a_search_needs_no_module(lone_search):
    search, _ = lone_search
    assert output_of(*search) == output_of(BUILD / "bin/hrxdb-batch", *search[1:])
    assert "package hrxdb-cuda or hrxdb-hip" in output_of(*search, "--device", "gpu", status=3)


@pytest.mark.parametrize("module", NEEDS)
def test_a_missing_or_broken_module_is_named_with_its_cure(module, lone_search):
    search, folder = lone_search
    options, status = NEEDS[module]
    error, hint = output_of(*search, *options, status=status).splitlines()
    assert f"the {module} module is not installed" in error
    assert f"package hrxdb-{module}," in hint

    (folder / f"{module}.so").write_text("no library")
    error, hint = output_of(*search, *options, status=status).splitlines()
    assert f"the {module} module does not load" in error
    assert f"ldd {folder}/{module}.so" in hint


def test_every_page_is_installed_and_every_tool_has_one(prefix):
    if not (BUILD / "share/man").exists():
        pytest.skip("built without lowdown")
    pages = {page.name: page for page in prefix.glob("share/man/man?/*")}
    assert set(pages) == {source.stem for source in ROOT.glob("man/*.md")}
    for tool in prefix.glob("bin/*"):
        assert f'.TH "{tool.name.upper()}" "1"' in pages[f"{tool.name}.1"].read_text().replace("\\-", "-")


@pytest.mark.parametrize(
    "place", ["bash-completion/completions/{}", "zsh/site-functions/_{}", "fish/vendor_completions.d/{}.fish"]
)
def test_every_tool_has_its_completions(place, prefix):
    for tool in prefix.glob("bin/*"):
        script = (prefix / "share" / place.format(tool.name)).read_text()
        assert script == output_of(tool, "--completions", re.match(r"\w+", place)[0])
