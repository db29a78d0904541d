"""libhrxdb(3) tells the truth: its example prints what it says, and its declarations are the headers'."""

import re
import shlex
import textwrap

from programs import CXX, ROOT, output_of

PAGE = (ROOT / "man/libhrxdb.3.md").read_text()
CODE_BLOCKS = [textwrap.dedent(block) for block in re.findall(r"(?<=\n\n)    .*\n(?:\n?    .*\n)*", PAGE)]
OUTPUT = "sea scores 1\nmoon scores 0.8\nrow 3 repeats 1\n"


def statements(code):
    """The code, cut at each semicolon and brace, without comments, attributes or white space."""
    bare = re.sub(r"//.*|\[\[nodiscard\]\]|HRXDB_API|public:|\s", "", code)
    without_initialisers = re.sub(r"\):\w+_\{", "){", bare)
    return set(re.split(r"[;{}]", without_initialisers)) - {""}


def test_the_page_shows_the_example_and_its_output():
    assert (ROOT / "man/examples/nearest.cpp").read_text() in CODE_BLOCKS
    assert OUTPUT in CODE_BLOCKS


def test_the_installed_example_compiles_and_runs(prefix, library, tmp_path):
    flags = output_of(
        "pkg-config", "--cflags", "--libs", "hrxdb", PKG_CONFIG_PATH=library.parent / "pkgconfig"
    )
    source = prefix / "share/doc/hrxdb/examples/nearest.cpp"
    output_of(CXX, "-std=c++20", "-Wall", "-Werror", source, *shlex.split(flags), "-o", tmp_path / "nearest")
    assert output_of(tmp_path / "nearest", LD_LIBRARY_PATH=library.parent) == OUTPUT


def test_each_declaration_is_in_the_header_that_its_block_names():
    blocks = [(named[1], block) for block in CODE_BLOCKS if (named := re.match(r"// (hrxdb/\S+)\n", block))]
    assert blocks
    for header, block in blocks:
        declared = statements((ROOT / "libcore/include" / header).read_text())
        assert statements(block) - declared == set(), header
