# Shared by the scripts that build a library from its pinned source, once for each target, and print its prefix:
#
#   scripts/get-NAME [CMAKE_TOOLCHAIN_FILE] [-DVARIABLE=VALUE...]
#
# The arguments name the target, as they would to CMake. Without any, it is this machine.
# CMake runs these scripts on macOS too, so they keep to Bash 3.2 and to what its tools share with GNU's.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

downloads=$deps/downloads

sha256() { cmake -E sha256sum "$1" | cut -c1-64; }
is_intact() { [ -f "$1" ] && [ "$(sha256 "$1")" = "$2" ]; }

# Sets `target`, a name for the target, and `target_arguments`, which select it in CMake.
read_target() {
  local toolchain=/dev/null
  target=$(uname -m) target_arguments=("$@")
  [ $# -gt 0 ] || return 0
  target=custom
  if [[ $1 != -D* ]]; then
    [ -f "$1" ] || die "there is no toolchain file $1."
    toolchain=$(realpath "$1") target=$(basename "$1" .cmake)
    target_arguments[0]=-DCMAKE_TOOLCHAIN_FILE=$toolchain
    shift
  fi
  # Many toolchain files share a name, and one file serves many targets.
  target+=-$({ cat "$toolchain" && printf %s "$@"; } | sha256 /dev/stdin | cut -c1-8)
}

debian_mirror() {
  apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Identifier: Packages' |
    grep -m1 -E '/debian/?$' ||
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | grep -m1 .
}

# download_from_debian PACKAGE FILE: the pool keeps a tarball under its own name, whatever a suite now lists.
download_from_debian() {
  local path=pool/main/${1:0:1}/$1/$2 mirror
  if [ -n "${TARE_DEBIAN_MIRROR:-}" ]; then
    curl --fail --location --silent --show-error --output "$work/$2" "${TARE_DEBIAN_MIRROR%/}/$path"
  else
    has apt-get && mirror=$(debian_mirror) && /usr/lib/apt/apt-helper download-file "${mirror%/}/$path" "$work/$2"
  fi
}

# unpack_debian PACKAGE VERSION COMPRESSION SHA256 [TOP_FOLDERS]: puts the package's upstream source in $work/PACKAGE.
unpack_debian() {
  local package=$1 file=$1_$2.orig.tar.$3 sha256=$4 top_folders=${5:-1}
  if ! is_intact "$downloads/$file" "$sha256"; then
    local advice=(
      "Without Debian's apt, set TARE_DEBIAN_MIRROR to the URL of any Debian mirror: the folder that holds pool/."
      "Or put the file (of Debian's source package '$package', SHA-256 $sha256) into $downloads."
    )
    say "Downloading $file"
    quietly "$log" download_from_debian "$package" "$file" || die "could not download $file." "${advice[@]}"
    is_intact "$work/$file" "$sha256" || die "$file arrived with the wrong SHA-256." "${advice[@]}"
    mv "$work/$file" "$downloads"
  fi
  mkdir "$work/$package"
  tar -xf "$downloads/$file" -C "$work/$package" --strip-components="$top_folders"
}

# compile SOURCE_FOLDER CMAKE_TARGET [CMAKE_ARGUMENT...]: builds for the target, and puts the archives in the prefix.
compile() {
  local source=$1 cmake_target=$2 flags="-ffunction-sections -fdata-sections"
  shift 2
  ! has ninja || set -- -G Ninja "$@"
  # What is built only once gains nothing from a compiler cache, whose misses cost time.
  unset CMAKE_C_COMPILER_LAUNCHER CMAKE_CXX_COMPILER_LAUNCHER
  say "Building $(basename "$prefix"), once (log: $log)"
  quietly "$log" cmake -S "$source" -B "$work/build" ${target_arguments[@]+"${target_arguments[@]}"} \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_POLICY_VERSION_MINIMUM=3.5 \
    -DCMAKE_C_FLAGS="$flags" -DCMAKE_CXX_FLAGS="$flags" "$@" &&
    quietly "$log" cmake --build "$work/build" --config Release -j "$jobs" --target "$cmake_target" ||
    die "$(basename "$prefix") did not build." "The whole log is $log."
  mkdir "$work/prefix/lib"
  find "$work/build" -name '*.a' -exec cp {} "$work/prefix/lib" \;
}

# keep FOLDER PATH...: copies from the work folder into a folder of the prefix.
keep() {
  local folder=$work/prefix/$1
  shift
  mkdir -p "$folder"
  (cd "$work" && cp -R "$@" "$folder")
}

# provide NAME: prints the prefix of that name. If it is new, the script's `build` fills it first, in the folder $work.
provide() {
  prefix=$deps/$1
  work=$prefix.work log=$prefix.log
  mkdir -p "$downloads"
  exec 9>"$prefix.lock"
  ! has flock || flock 9
  if [ ! -d "$prefix" ]; then
    rm -rf "$work" "$log"
    mkdir -p "$work/prefix"
    build
    mv "$work/prefix" "$prefix"
    rm -rf "$work"
  fi
  echo "$prefix"
}
