# shellcheck shell=bash
# What the scripts beside it need on Debian or Ubuntu, and how to get it. With HRXDB_OFFLINE=1 they install
# nothing, and go on with what is there. Sourcing this file moves to the top of the project.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

build_packages=(
  cmake g++ jq libcli11-dev libfmt-dev libsimdjson-dev libxxhash-dev libzstd-dev ninja-build
  nlohmann-json3-dev pkg-config python3-venv zlib1g-dev
)
# These two lists are installed where apt offers them; the build leaves out what they would serve.
extra_build_packages=(libhdf5-dev libopenmpi-dev lowdown openmpi-bin)
extra_test_packages=(hipcc libamdhip64-dev librocprim-dev)

# Few releases of Debian and Ubuntu have Arrow's C++ library, but Apache's own wheel holds it.
# Pinned, as its C++ interface changes between releases.
arrow_wheel=pyarrow==27.0.0

test_packages=(doctest-dev fish zsh)
test_python_packages=(h5py numpy pytest xxhash)

neon_packages=(g++-aarch64-linux-gnu qemu-user)

fuzz_packages=(clang-19 libclang-rt-19-dev llvm-19) # The last names the lines in a stack trace.

lint_packages=(clang-format-19 g++-aarch64-linux-gnu clang-tidy-19 libclang-19-dev llvm-19-dev shellcheck)
# Pinned, as a new release brings new findings.
lint_python_packages=(mypy==2.5.0 ruff==0.17.8)

amd_packages=(clang-19 hipcc libamdhip64-dev librocprim-dev lld-19)
# From conda-forge. Pinned, as clang cannot read the bitcode of a newer LLVM than its own.
amd_device_libs="rocm-device-libs=6.4.3"

venv=$PWD/.cache/venv
rocm=$PWD/.cache/${amd_device_libs/=/-}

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
  install_offered_packages "${extra_test_packages[@]}"
  install_python_packages "${test_python_packages[@]}"
  install_python_packages --only-binary :all: ir-measures ||
    echo "pip could not get ir-measures; the test that it reads TREC runs will be skipped" >&2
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

# Fails if any of it cannot be had here.
install_for_checking_amd() {
  install_offered_packages "${amd_packages[@]}"
  local package
  for package in "${amd_packages[@]}"; do is_installed "$package" || return; done
  [[ ! -f $rocm/lib/amdgcn/bitcode/ocml.bc ]] || return 0
  ! is_offline && command -v micromamba >/dev/null &&
    micromamba create --quiet --yes --no-deps --prefix "$rocm" --channel conda-forge "$amd_device_libs"
}

# Takes options for CMake. An existing build/ keeps its generator and its other settings.
configure() { CMAKE_GENERATOR=Ninja cmake -S . -B build "$@"; }

build() { cmake --build build --parallel "$(nproc)"; }
