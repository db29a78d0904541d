"""A ROCm of the user's own is used whole, and the scripts install no other beside it."""

import subprocess
from pathlib import Path

import pytest
from programs import CMAKE, CXX, ROOT, output_of

# Prints what scripts/test would ask apt for, on a machine that has nothing.
WANTED_PACKAGES = f"""
source '{ROOT}/scripts/setup.sh'
install_packages() {{ echo "$@"; }}
install_offered_packages() {{ echo "$@"; }}
install_python_packages() {{ :; }}
hip_7=/
install_for_linting
install_for_checking_amd
"""
PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(probe CXX)
include("{ROOT}/scripts/cmake/Rocm.cmake")
hrxdb_find_rocm()
message(STATUS "found ${{HRXDB_HIP_INCLUDE}} ${{HRXDB_HIP_RUNTIME}} ${{HRXDB_ROCPRIM_INCLUDE}}")
"""
ROCM_PACKAGES = {"hipcc", "libamdhip64-dev", "librocprim-dev"}
HAS_OWN_ROCM = any(Path("/opt").glob("rocm*"))


@pytest.fixture
def rocm(tmp_path):
    """An installation without rocPRIM."""
    for name in ["bin/hipcc", "include/hip/hip_runtime_api.h", "lib/libamdhip64.so"]:
        path = tmp_path / "rocm" / name
        path.parent.mkdir(parents=True)
        path.touch(0o755)
    return tmp_path / "rocm"


def rocm_packages_wanted(*wrapper, **variables):
    variables = {"ROCM_PATH": "", "PATH": "/usr/bin:/bin"} | variables
    words = set(output_of(*wrapper, "bash", "-ec", WANTED_PACKAGES, **variables).split())
    assert "cmake" in words
    return words & ROCM_PACKAGES


@pytest.mark.skipif(HAS_OWN_ROCM, reason="this machine has a ROCm in /opt")
def test_without_one_the_distributions_is_installed():
    assert rocm_packages_wanted() == ROCM_PACKAGES


def test_one_that_the_environment_names_is_left_alone(rocm):
    assert rocm_packages_wanted(ROCM_PATH=str(rocm)) == set()
    assert rocm_packages_wanted(PATH=f"{rocm}/bin:/usr/bin:/bin") == set()


@pytest.mark.parametrize("name", ["rocm", "rocm-7.1.0"])
def test_one_in_opt_is_left_alone(name):
    script = f'mount -t tmpfs opt /opt && mkdir /opt/{name} && exec "$@"'
    with_own_opt = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if ROOT.is_relative_to("/opt") or subprocess.run([*with_own_opt, "true"]).returncode != 0:
        pytest.skip("this process cannot have an /opt of its own")
    assert rocm_packages_wanted(*with_own_opt) == set()


def test_the_build_takes_no_part_from_another(rocm, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    configure = [CMAKE, "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_CXX_COMPILER={CXX}"]
    found = f"found {rocm}/include {rocm}/lib/libamdhip64.so"
    assert f"{found} HRXDB_ROCPRIM_INCLUDE-NOTFOUND" in output_of(*configure, ROCM_PATH=str(rocm))
    (rocm / "include/rocprim").mkdir()
    (rocm / "include/rocprim/rocprim.hpp").touch()
    assert f"{found} {rocm}/include" in output_of(*configure, ROCM_PATH=str(rocm))
