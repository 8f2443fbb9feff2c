# shellcheck shell=bash
# Set-up that the other scripts share. They run from the checkout's root.

tools=${HG_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/hashgrove}
# shellcheck disable=SC2034
build_packages=(g++ make cmake ninja-build libssl-dev openssl nlohmann-json3-dev
  libcurl4-openssl-dev libsystemd-dev prometheus-cpp-dev)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those that are missing. Servers among them are neither started nor enabled.
install_packages() {
  local package unit missing=() policy=/usr/sbin/policy-rc.d own_policy='' status=0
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
    [[ -d /run/systemd/system ]] || break
    for unit in $(dpkg -L "$package" | sed -nE 's,.*/systemd/system/([^/@]+\.(service|socket|target))$,\1,p'); do
      as_root systemctl disable --quiet "$unit" || true
    done
  done
  return "$status"
}

# Usage: install_from_conda NAME RELEASE [PACKAGE...]. Fails quietly without a client for conda-forge.
install_from_conda() {
  local name=$1 release=$2 client
  shift 2
  ! compgen -G "$tools/$name-$release/conda-meta/$name-*" >/dev/null || return 0
  client=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  echo "Installing $name $release in $tools"
  "$client" create -q -y -p "$tools/$name-$release" --override-channels -c conda-forge \
    "$name=$release" "$@" >/dev/null
}

install_python_tools() {
  install_packages python3-venv python3-dev
  cmp -s test/requirements.txt "$tools/venv/requirements.txt" && return 0
  /usr/bin/python3 -m venv "$tools/venv"
  "$tools/venv/bin/pip" install -q -r test/requirements.txt
  cp test/requirements.txt "$tools/venv"
}

# Where CMake looks for it.
find_nvcc() {
  PATH=${CUDA_HOME:-/nonexistent}/bin:${CUDA_PATH:-/nonexistent}/bin:$PATH:/usr/local/cuda/bin \
    command -v "${CUDACXX:-nvcc}"
}

# Those of this machine's GPUs that both nvcc and the kernels support, as a list for CMake.
usable_cards() {
  local nvcc known card usable=()
  nvcc=$(find_nvcc) && known=$("$nvcc" --list-gpu-code 2>/dev/null) || return 0
  for card in $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | sort -u); do
    [[ $card =~ ^[0-9]+$ ]] || continue
    if ((card >= 75)) && grep -qx "sm_$card" <<<"$known"; then
      usable+=("$card")
    else
      echo "The GPU of type sm_$card is left out: it is too old, or $nvcc does not support it" >&2
    fi
  done
  (IFS=';' && echo "${usable[*]}")
}

# Usage: build FOLDER [CMAKE_OPTION...]
build() {
  local folder=$1 first=()
  shift
  [[ -e $folder/CMakeCache.txt ]] || first=(-G Ninja)
  echo "Building in $folder"
  cmake -S . -B "$folder" --log-level=WARNING --no-warn-unused-cli "${first[@]}" "$@" >/dev/null
  cmake --build "$folder" --parallel "$(nproc)" | if [[ -t 1 ]]; then cat; else sed '/^\[[0-9]*\/[0-9]*\] /d'; fi
}
