"""libhrxdb exports its public API and no more, and other projects can build on it."""

import json
import re
import shlex

from programs import BUILD, CMAKE, CXX, ROOT, SAMPLE, output_of

CONSUMER = ROOT / "tests/install/consumer"


def symbols(*arguments, kinds=r"\w"):
    return set(re.findall(rf"^\w+ {kinds} (.*)", output_of("nm", "-C", "--defined-only", *arguments), re.M))


def version():
    return output_of(BUILD / "bin/hrxdb-info", "--version").split()[1]


def expect_working(consumer, **variables):
    assert output_of(consumer, SAMPLE, **variables) == "row 1\n"
    assert output_of(consumer, "no such file", status=1, **variables).startswith("caught: no such file")


def test_the_library_exports_what_the_headers_declare_and_nothing_else(prefix, library):
    headers = "".join(header.read_text() for header in prefix.glob("include/hrxdb/*.h"))
    classes = "|".join(re.findall(r"^(?:class|struct) (?:HRXDB_API )?(\w+)", headers, re.MULTILINE))
    functions = "|".join(re.findall(r"^(?:\w[^=(\n]* )?([a-z]\w*)\(", headers, re.MULTILINE))
    public = re.compile(rf"hrxdb::(({classes})::[^:(]+|({functions})(\[abi:\w+\])?)(\[abi:\w+\])?\(")
    everything = BUILD / "libcore/libhrxdb_core.a"
    expected = {name for name in symbols(everything, kinds="T") if public.match(name)}
    expected |= {f"{table} for hrxdb::Error" for table in ["typeinfo", "typeinfo name", "vtable"]}
    assert symbols("-D", library) == expected, "see HRXDB_API and libcore/libhrxdb.map"


def test_a_module_exports_only_its_entry_points(modules):
    for module in modules:
        exported = symbols("-D", module)
        assert exported
        assert all(re.fullmatch(r"hrxdb_\w+_v\d+", name) for name in exported), exported


def test_the_soname_is_the_major_version(library):
    soname = f"libhrxdb.so.{version().split('.')[0]}"
    assert re.findall(r"SONAME +(.*)", output_of("objdump", "-p", library)) == [soname]
    assert library.with_name(soname).exists()


def test_each_header_compiles_by_itself(prefix):
    headers = sorted(prefix.glob("include/hrxdb/*.h"))
    assert [header.name for header in headers] == sorted(
        path.name for path in ROOT.glob("libcore/include/hrxdb/*")
    )
    strict = ["-std=c++20", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    for header in headers:
        output_of(CXX, *strict, f"-I{prefix}/include", "-include", header, "-xc++", "/dev/null")


def test_find_package(prefix, tmp_path):
    configure = [CMAKE, "-S", CONSUMER, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"]
    assert "compatible" in output_of(*configure, "-DWANTED_VERSION=99", status=1)
    output_of(*configure, "-DWANTED_VERSION=2.0")
    output_of(*configure, "-DWANTED_VERSION=1.0")
    output_of(CMAKE, "--build", tmp_path)
    expect_working(tmp_path / "consumer")


def test_pkg_config(library, tmp_path):
    def ask(*options):
        return shlex.split(
            output_of("pkg-config", *options, "hrxdb", PKG_CONFIG_PATH=library.parent / "pkgconfig")
        )

    assert ask("--modversion") == [version()]
    output_of(
        CXX, "-std=c++20", CONSUMER / "main.cpp", *ask("--cflags", "--libs"), "-o", tmp_path / "consumer"
    )
    expect_working(tmp_path / "consumer", LD_LIBRARY_PATH=library.parent)


def test_as_a_guest_it_adds_only_the_library_and_changes_no_setting(tmp_path):
    """Only configures. run-package-tests goes on to build."""
    query = tmp_path / ".cmake/api/v1/query"
    query.mkdir(parents=True)
    (query / "codemodel-v2").touch()
    options = ["-DREPOSITORY=unused", f"-DFETCHCONTENT_SOURCE_DIR_HRXDB={ROOT}", "-DHRXDB_CUDA=OFF"]
    output_of(CMAKE, "-S", CONSUMER, "-B", tmp_path, *options, CMAKE_BUILD_TYPE="", CXXFLAGS="")
    replies = [json.loads(path.read_text()) for path in query.parent.glob("reply/target-*")]
    targets = {target["name"]: target for target in replies}

    (compiling,) = targets.pop("consumer")["compileGroups"]
    assert [flag["fragment"] for flag in compiling["compileCommandFragments"]] == ["-std=gnu++20"]
    assert [folder["path"] for folder in compiling["includes"]] == [str(ROOT / "libcore/include")]
    assert "defines" not in compiling

    assert all(name.startswith("hrxdb") for name in targets)
    assert not {target["type"] for target in targets.values()} & {"EXECUTABLE", "UTILITY"}
    modules = {target["id"] for target in targets.values() if target["type"] == "MODULE_LIBRARY"}
    assert modules <= {needed["id"] for needed in targets["hrxdb"]["dependencies"]}
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (tmp_path / "CMakeCache.txt").read_text()
    assert not {"compile_commands.json", "CPackConfig.cmake", "bin", "lib"} & {
        path.name for path in tmp_path.iterdir()
    }
