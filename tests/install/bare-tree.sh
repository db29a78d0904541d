# shellcheck shell=bash
# A bare system of the host's own release, in .cache/bare/tree, and how to run commands there. It needs root.
# Each command has its own mounts and processes, so neither outlives it, and the host never sees a mount.

tree=$PWD/.cache/bare/tree
tree_variables=(HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive)

privately() { unshare --mount --propagation private --pid --fork --kill-child "$@"; }

in_tree() {
  # shellcheck disable=SC2016 # For the inner shell.
  privately sh -ec '
    mount -t proc proc "$0/proc"
    mount -t sysfs -o ro sysfs "$0/sys"
    mount -t tmpfs shm "$0/dev/shm"
    mount -t devpts -o newinstance,ptmxmode=666 pts "$0/dev/pts"
    exec chroot "$0" env -i "$@"' "$tree" "${tree_variables[@]}" "$@"
}

remove_tree() { rm -rf --one-file-system "$tree"; }

# The host's sources for its own distribution, as lines of sources.list. That of the release itself is first.
host_sources() {
  local id codename
  # shellcheck source=/dev/null
  read -r id codename < <(source /etc/os-release && echo "$ID $VERSION_CODENAME")
  # shellcheck disable=SC2016 # For apt.
  apt-get indextargets --format '$(ORIGIN) deb $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' |
    awk -v id="$id" 'tolower($1) == id' | cut -d ' ' -f 2- | sort -u | sort -s -k 3,3 | grep -F " $codename" ||
    die "apt lists no source for $id $codename"
}

# The tree reaches its packages as the host does: by the same proxies, indexes and certificates.
share_network_settings() {
  local line key
  cp /etc/hosts /etc/resolv.conf "$tree/etc/"
  apt-config dump | sed -nE '/^Acquire::(https?::Proxy|Check-)/p' >"$tree/etc/apt/apt.conf.d/90host"
  cp /etc/ssl/certs/ca-certificates.crt "$tree/etc/host-certificates.crt"
  echo 'Acquire::https::CaInfo "/etc/host-certificates.crt";' >>"$tree/etc/apt/apt.conf.d/90host"
  tree_variables+=(PIP_CERT=/etc/host-certificates.crt)
  while read -r key line; do
    key=${key^^}
    tree_variables+=("PIP_${key//-/_}=$line")
  done < <("${venv:?}/bin/python" -m pip config list |
    sed -nE "s/^[^=]*\.((extra-)?index-url|trusted-host|proxy)='(.*)'$/\1 \3/p")
  mapfile -t -O "${#tree_variables[@]}" tree_variables < <(env | grep -iE '^(https?|no)_proxy=')
}

# Starts afresh. debootstrap runs only once, and its result is kept beside the tree.
make_tree() {
  local sources mirror suite
  sources=$(host_sources)
  read -r _ mirror suite _ <<<"$sources"
  local base=${tree%/*}/$suite
  if [[ ! -d $base ]]; then
    step "Bootstrapping $suite"
    rm -rf --one-file-system "$base.partial"
    mkdir -p "$base.partial"
    privately --mount-proc debootstrap --variant=minbase "$suite" "$base.partial" "$mirror" >/dev/null
    mv "$base.partial" "$base"
  fi
  remove_tree
  cp -a "$base" "$tree"
  echo "$sources" >"$tree/etc/apt/sources.list"
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$tree/usr/sbin/policy-rc.d" # No package starts a service.
  share_network_settings
}
