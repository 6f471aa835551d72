# shellcheck shell=bash
# Installs what is missing and configures the build. The other scripts source it.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=${QUANT_OPT_BUILD:-$ROOT/build}
VENV=$BUILD/venv

LIBRARY_PACKAGES=(
  libcsv-dev libdnnl-dev libexif-dev libflatbuffers-dev libgtest-dev libhwy-dev libjpeg-dev
  libonnx-dev libpng-dev libprotobuf-dev libzip-dev libzstd-dev ocl-icd-opencl-dev zlib1g-dev
)
BUILD_PACKAGES=("${LIBRARY_PACKAGES[@]}" ccache cmake g++ ninja-build pkg-config protobuf-compiler)
# With MLIR_DIR, the toolchain is the caller's.
if [[ -z ${MLIR_DIR:-} ]]; then
  BUILD_PACKAGES+=(clang-22 libmlir-22-dev lld-22 llvm-22-dev llvm-22-tools mlir-22-tools)
fi

is_debian() {
  # shellcheck disable=SC1091
  command -v apt-get >/dev/null && [[ $(. /etc/os-release && echo "$ID") == debian ]]
}

install_packages() {
  if ! is_debian; then
    echo "This is not Debian, so nothing is installed. You need the equivalents of:"
    echo "  $*"
    echo "Set MLIR_DIR to the lib/cmake/mlir folder of MLIR 22 if CMake does not find it."
    return
  fi
  local package missing=() sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing Debian packages: ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# list_sources release: prints apt's lines for that release, from this machine's mirrors.
list_sources() {
  # shellcheck disable=SC2016
  apt-get indextargets --no-release-info --format 'deb $(REPO_URI) $(RELEASE) main' |
    grep -E ' bookworm(-security)? main$' | sed "s/ bookworm/ $1/" | sort -u
}

# unpack_debian release architecture folder packages...: unpacks them with all that they need.
unpack_debian() {
  local folder=$3 packages="${*:4}" link
  [[ $(cat "$folder/packages" 2>/dev/null) == "$packages" ]] && return
  echo "Unpacking Debian packages for $2 into $folder"
  rm -rf "$folder"
  mkdir -p "$folder"
  list_sources "$1" | mmdebstrap --quiet --mode=chrootless --variant=extract \
    --architectures="$2" --include="$packages" "$1" "$folder" -
  # An absolute link would lead out of the folder.
  find "$folder" -lname '/*' | while read -r link; do
    ln -sfnr "$folder$(readlink "$link")" "$link"
  done
  echo "$packages" >"$folder/packages"
}

configure_build() {
  install_packages "${BUILD_PACKAGES[@]}"
  local options=()
  if [[ ! -f $BUILD/build.ninja ]]; then
    options+=(-G Ninja)
    if [[ -z ${CXX:-} ]] && command -v clang++-22 >/dev/null; then
      options+=(-DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22)
      options+=(-DQUANTOPT_PRECOMPILE=ON)
      command -v ld.lld-22 >/dev/null &&
        options+=(-DCMAKE_{EXE,MODULE,SHARED}_LINKER_FLAGS=-fuse-ld=lld)
    fi
    command -v ccache >/dev/null && options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
  fi
  [[ -z ${MLIR_DIR:-} ]] || options+=("-DMLIR_DIR=$MLIR_DIR")
  ((${#options[@]} == 0)) || cmake -S "$ROOT" -B "$BUILD" --log-level=WARNING "${options[@]}"
}

# Configures the build with the Python module, for the pinned environment.
configure_full_build() {
  configure_build
  make_venv
  install_packages python3-dev
  grep -qx QUANTOPT_BUILD_PYTHON:BOOL=ON "$BUILD/CMakeCache.txt" ||
    cmake -S "$ROOT" -B "$BUILD" --log-level=WARNING \
      -DQUANTOPT_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$VENV/bin/python"
}

# configure_preset name [options...]: configures that sanitizer build, and points BUILD at it.
configure_preset() {
  install_packages "${BUILD_PACKAGES[@]}" libclang-rt-22-dev llvm-22
  make_venv
  BUILD=$ROOT/build-$1
  cmake -S "$ROOT" --preset "$1" --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_{EXE,MODULE,SHARED}_LINKER_FLAGS=-fuse-ld=lld "${@:2}" >/dev/null
  # MLIR is not instrumented, so it would not undo the poisoning that its headers do.
  # Exit status 99 tells a sanitizer's report from the tool's own refusal.
  export ASAN_OPTIONS=allow_user_poisoning=0:allocator_may_return_null=1:exitcode=99
  export UBSAN_OPTIONS=print_stacktrace=1:exitcode=99
}

# share_cache command...: lets builds in different folders share the compiler cache.
share_cache() {
  CCACHE_BASEDIR=$ROOT CCACHE_SLOPPINESS=pch_defines,time_macros "$@"
}

# build [targets...]
build() {
  share_cache cmake --build "$BUILD" --parallel "$(getconf _NPROCESSORS_ONLN)" --target "$@"
}

# make_environment folder pins: creates a Python environment, or updates it if the pins changed.
make_environment() {
  local python=python3
  cmp -s "$2" "$1/requirements.txt" && return
  install_packages python3-venv
  is_debian && python=/usr/bin/python3
  echo "Installing Python packages into $1"
  "$python" -m venv "$1"
  # The pins are complete, but leave out OpenVINO's telemetry.
  "$1/bin/pip" install --quiet --no-deps -r "$2"
  cp "$2" "$1/requirements.txt"
}

make_venv() {
  make_environment "$VENV" "$ROOT/utils/requirements.txt"
}

# One quick test runs on the oldest ONNX Runtime that we support.
install_oldest_runtime() {
  [[ -d $BUILD/oldest-runtime ]] ||
    "$VENV/bin/pip" install --quiet --no-deps --target "$BUILD/oldest-runtime" onnxruntime==1.24.2
}

# Arm's reference model and compiler pin older packages, so they live apart.
install_arm_tools() {
  make_environment "$BUILD/arm" "$ROOT/utils/requirements-arm.txt"
}
