# Shared by the scripts: where things live, and how system packages get installed.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Downloads and third-party builds outlive any one checkout.
deps=${TARE_DEPS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/tare-deps}
jobs=${TARE_JOBS:-$(getconf _NPROCESSORS_ONLN)}

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $1"
  shift
  for advice in "$@"; do say "  $advice"; done
  exit 1
}

has() { command -v "$1" >/dev/null 2>&1; }

# Runs a command with its output in a log, and shows the log's end only on failure.
quietly() {
  local log=$1
  shift
  "$@" >>"$log" 2>&1 || {
    tail -n 30 "$log" >&2
    return 1
  }
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
need_packages() {
  [ -z "${TARE_SKIP_PACKAGES:-}" ] || return 0
  has apt-get || die "this system has no apt, so packages cannot be installed for you." \
    "Install its equivalents of: $*" \
    "Then run again with TARE_SKIP_PACKAGES=1 (see docs/building.md)."
  local missing=() package
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "Installing ${missing[*]}"
  mkdir -p "$deps"
  # One unreachable third-party source fails the update, yet Debian's own lists have arrived.
  as_root apt-get update >"$deps/apt.log" 2>&1 || true
  quietly "$deps/apt.log" as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends "${missing[@]}" ||
    die "could not install ${missing[*]}." \
      "Check the network, or run as root: apt-get update && apt-get install ${missing[*]}"
}

# Makes a Python environment from a pinned requirements file, once, and prints its folder.
python_environment() {
  local requirements=$root/scripts/requirements/$1.txt
  local environment=$deps/python-$1-$(sha256sum <"$requirements" | cut -c1-8)
  if [ ! -e "$environment/complete" ]; then
    need_packages python3 python3-venv
    say "Installing Python packages ($1) into $environment"
    mkdir -p "$deps"
    quietly "$environment.log" python3 -m venv --clear "$environment" &&
      quietly "$environment.log" "$environment/bin/pip" install -r "$requirements" ||
      die "could not install $requirements." "Check the network and pip's configuration, then run again."
    touch "$environment/complete"
  fi
  echo "$environment"
}

need_build_packages() {
  need_packages g++ cmake ninja-build python3 python3-pip xz-utils ca-certificates flatbuffers-compiler \
    libflatbuffers-dev libxxhash-dev libcli11-dev nlohmann-json3-dev libgtest-dev libgmock-dev libbenchmark-dev \
    libsimde-dev libpcre2-dev libutf8proc-dev
}

# configure FOLDER [CMAKE_ARGUMENT...]: gets what a build needs, and sets it up.
configure() {
  local folder=$1
  shift
  need_build_packages
  # Not left to CMake, which would hide their progress.
  [ -n "${TARE_XNNPACK_ROOT:-}" ] || "$root/scripts/get-xnnpack" >/dev/null
  local executorch xgrammar
  xgrammar=${TARE_XGRAMMAR_ROOT-$("$root/scripts/get-xgrammar")} || exit 1
  executorch=${TARE_EXECUTORCH_ROOT-$("$root/scripts/get-executorch")} || exit 1
  mkdir -p "$folder"
  quietly "$folder/configure.log" cmake -S "$root" -B "$folder" -G Ninja -DTARE_BUILD_BENCHMARKS=ON \
    -DTARE_XNNPACK_ROOT="${TARE_XNNPACK_ROOT:-}" -DTARE_EXECUTORCH_ROOT="$executorch" -DTARE_XGRAMMAR_ROOT="$xgrammar" \
    ${TARE_UNITY_BUILD:+-DCMAKE_UNITY_BUILD=ON} "$@" ||
    die "CMake could not configure $folder."
}
