# shellcheck shell=bash
# Set-up that the other scripts share. They run from the checkout's root.

tools=${HG_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/hashgrove}
# shellcheck disable=SC2034
build_packages=(g++ make cmake ninja-build libssl-dev openssl libcli11-dev nlohmann-json3-dev)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those that are missing. Servers among them are neither started nor enabled.
install_packages() {
  local package missing=() policy=/usr/sbin/policy-rc.d own_policy='' status=0
  for package; do
    dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  if [[ ! -e $policy ]]; then
    own_policy=yes
    printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
  fi
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
    "${missing[@]}" >/dev/null || status=$?
  [[ -z $own_policy ]] || as_root rm "$policy"
  for package in "${missing[@]}"; do
    if [[ $package =~ ^(nginx|haproxy)$ && -d /run/systemd/system ]]; then
      as_root systemctl disable --quiet "$package"
    fi
  done
  return "$status"
}

# Fails quietly if there is no client for conda-forge.
install_openssl() {
  local release=$1 client
  shift
  [[ ! -e $tools/openssl-$release/bin/openssl ]] || return 0
  client=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  echo "Installing OpenSSL $release in $tools"
  "$client" create -q -y -p "$tools/openssl-$release" --override-channels -c conda-forge \
    "openssl=$release" "$@" >/dev/null
}

install_python_tools() {
  install_packages python3-venv
  cmp -s test/requirements.txt "$tools/venv/requirements.txt" && return 0
  /usr/bin/python3 -m venv "$tools/venv"
  "$tools/venv/bin/pip" install -q -r test/requirements.txt
  cp test/requirements.txt "$tools/venv"
}

# Usage: build FOLDER [CMAKE_OPTION...]. A new folder gets code for this machine's GPU alone.
build() {
  local folder=$1 first=() card
  shift
  if [[ ! -e $folder/CMakeCache.txt ]]; then
    card=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sort -u | tr -d . | paste -sd ';') || true
    [[ $card =~ ^[0-9\;]+$ ]] || card=${CUDAARCHS:-75}
    first=(-G Ninja "-DCMAKE_CUDA_ARCHITECTURES=$card" --no-warn-unused-cli)
  fi
  echo "Building in $folder"
  cmake -S . -B "$folder" --log-level=WARNING "${first[@]}" "$@" >/dev/null
  cmake --build "$folder" --parallel "$(nproc)" | if [[ -t 1 ]]; then cat; else sed '/^\[[0-9]*\/[0-9]*\] /d'; fi
}
