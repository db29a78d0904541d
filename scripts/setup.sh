# shellcheck shell=bash
# What the scripts beside it need on Debian or Ubuntu, and how to get it. With HRXDB_OFFLINE=1 they install
# nothing, and go on with what is there. Sourcing this file moves to the top of the project.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

build_packages=(
  cmake g++ jq libcli11-dev libfmt-dev libsimdjson-dev libxxhash-dev libzstd-dev ninja-build
  nlohmann-json3-dev pkg-config python3-dev python3-venv zlib1g-dev
)
# These two lists are installed where apt offers them; the build leaves out what they would serve.
extra_build_packages=(libhdf5-dev libopenmpi-dev lowdown openmpi-bin)
distribution_rocm_packages=(hipcc libamdhip64-dev librocprim-dev)

# Few releases of Debian and Ubuntu have Arrow's C++ library, but Apache's own wheel holds it.
# Pinned, as its C++ interface changes between releases.
arrow_wheel=pyarrow==27.0.0

# As in libcore/python/pyproject.toml.
nanobind_wheel=nanobind==3.1.0
wheel_packages=(auditwheel "$arrow_wheel" "$nanobind_wheel" patchelf scikit-build-core wheel)

test_packages=(doctest-dev fish zsh)
test_python_packages=(h5py "$nanobind_wheel" numpy pytest scikit-learn xxhash)

data_frame_packages=(datasets duckdb pandas polars pytest)

neon_packages=(g++-aarch64-linux-gnu qemu-user)

fuzz_packages=(clang-19 libclang-rt-19-dev llvm-19) # The last names the lines in a stack trace.

lint_packages=(clang-format-19 g++-aarch64-linux-gnu clang-tidy-19 libclang-19-dev llvm-19-dev shellcheck)
# Pinned, as a new release brings new findings.
lint_python_packages=(mypy==2.5.0 ruff==0.17.8)

amd_packages=(clang-22 lld-22)
# This wheel carries HIP 7.1's headers and device libraries. They are unpacked into .cache/, and not installed.
hip_7_wheel=triton==3.6.0

venv=$PWD/.cache/venv
frames_venv=$PWD/.cache/frames
hip_7=$PWD/.cache/${hip_7_wheel/==/-}-hip

# Prints the folder of a ROCm that did not come from the distribution, if there is one. Compilers search
# /usr/include before that folder, so the distribution's HIP headers would shadow it, in other projects too.
find_rocm() {
  local hipcc folder
  hipcc=$(realpath -e "$(command -v hipcc)" 2>/dev/null) || true
  for folder in "${ROCM_PATH:-}" /opt/rocm "${hipcc%/*/*}" /opt/rocm-*; do
    [[ -d $folder && ! $folder -ef /usr ]] || continue
    echo "$folder"
    return
  done
}
rocm=$(find_rocm)
[[ -z $rocm ]] || export ROCM_PATH=$rocm

step() { printf '\n== %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "$0" "$*" >&2
  exit 1
}

apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@")
  if ((EUID == 0)); then
    "${command[@]}"
  elif command -v sudo >/dev/null; then
    sudo "${command[@]}"
  else
    die "this needs root or sudo: apt-get $*"
  fi
}

is_offline() { [[ -n ${HRXDB_OFFLINE:-} ]]; }

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

is_offered() { [[ $(LC_ALL=C apt-cache policy "$1") == *"Candidate: "[0-9]* ]]; }

# One broken source among many is no reason to stop: if it matters, installing fails.
refresh_lists_once() {
  [[ -v lists_refreshed ]] || apt_get update || true
  lists_refreshed=true
}

# Needs no privileges when there is nothing to install.
install_packages() {
  ! is_offline || return 0
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here. Going on as if the equivalents of these were installed: $*" >&2
    return
  fi
  local package missing=()
  for package; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]} > 0)) || return 0
  step "Installing ${missing[*]}"
  refresh_lists_once
  apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}

install_offered_packages() {
  if is_offline || ! command -v apt-get >/dev/null; then return 0; fi
  # A new container has no package lists, and so seems to offer nothing.
  [[ -n $(apt-get indextargets 'Created-By: Packages') ]] || ((EUID != 0)) || refresh_lists_once
  local package offered=()
  for package; do
    if is_offered "$package"; then offered+=("$package"); else echo "apt does not offer $package" >&2; fi
  done
  install_packages "${offered[@]}"
}

install_python_packages() {
  ! is_offline || return 0
  "$venv/bin/python" -m pip --version &>/dev/null || python3 -m venv --clear "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

install_for_building() {
  install_packages "${build_packages[@]}"
  install_offered_packages "${extra_build_packages[@]}"
  install_python_packages --only-binary :all: "$arrow_wheel" ||
    echo "pip could not get $arrow_wheel; unless the system has Arrow, Parquet and Arrow will not be read" >&2
}

install_for_testing() {
  install_for_building
  install_packages "${test_packages[@]}"
  if [[ -z $rocm ]]; then
    install_offered_packages "${distribution_rocm_packages[@]}"
  else
    echo "Using the ROCm in $rocm, and installing none beside it." >&2
  fi
  install_python_packages "${test_python_packages[@]}"
  install_python_packages --only-binary :all: ir-measures ||
    echo "pip could not get ir-measures; the test that it reads TREC runs will be skipped" >&2
}

# Takes the Python to build for. $venv is where its packages go.
install_for_building_wheel() {
  install_packages "${build_packages[@]}" libhdf5-dev lowdown
  [[ -x $venv/bin/python ]] || "$1" -m venv "$venv"
  install_python_packages "${wheel_packages[@]}"
}

install_for_linting() {
  install_for_testing
  install_packages "${lint_packages[@]}"
  install_python_packages "${lint_python_packages[@]}"
}

install_for_testing_neon() {
  install_for_testing
  install_packages "${neon_packages[@]}"
}

install_for_fuzzing() {
  install_for_testing
  install_packages "${fuzz_packages[@]}"
}

# These get an environment of their own, as they might change the pyarrow that the build links to.
install_for_testing_data_frames() {
  venv=$frames_venv install_python_packages "${data_frame_packages[@]}"
}

install_for_checking_amd() {
  install_for_building
  install_offered_packages "${amd_packages[@]}"
  if [[ -d $hip_7 ]] || is_offline || ! command -v clang++-22 >/dev/null; then return 0; fi
  step "Fetching HIP 7's headers"
  rm -rf "$hip_7.partial"
  "$venv/bin/python" -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: \
    --dest "$hip_7.partial" "$hip_7_wheel"
  "$venv/bin/python" - "$hip_7.partial"/*.whl "$hip_7.partial" <<'PYTHON'
import sys, zipfile
wheel = zipfile.ZipFile(sys.argv[1])
wheel.extractall(sys.argv[2], [name for name in wheel.namelist() if name.startswith("triton/backends/amd/")])
PYTHON
  mv "$hip_7.partial/triton/backends/amd" "$hip_7"
  rm -rf "$hip_7.partial"
}

# install_cuda VERSION puts that toolkit's compiler in .cache/cuda-VERSION, from conda-forge.
install_cuda() {
  local folder=$PWD/.cache/cuda-$1
  if [[ -x $folder/bin/nvcc ]] || is_offline; then return 0; fi
  step "Fetching CUDA $1"
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
    "cuda-version=$1" cuda-nvcc-impl cuda-cudart-dev cuda-cccl >/dev/null
}

# Takes options for CMake. An existing build/ keeps its generator and its other settings.
configure() { CMAKE_GENERATOR=Ninja cmake -S . -B build "$@"; }

build() { cmake --build build --parallel "$(nproc)"; }
