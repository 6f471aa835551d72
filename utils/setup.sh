# shellcheck shell=bash
# Installs what is missing and configures the build. The other scripts source it.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=${QUANT_OPT_BUILD:-$ROOT/build}
VENV=$BUILD/venv

BUILD_PACKAGES=(
  ccache cmake g++ libcsv-dev libdnnl-dev libexif-dev libflatbuffers-dev libgtest-dev
  libhwy-dev libjpeg-dev libonnx-dev libpng-dev libprotobuf-dev libzip-dev libzstd-dev
  ninja-build ocl-icd-opencl-dev pkg-config protobuf-compiler zlib1g-dev
)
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

# The same, with the Python module for the pinned environment.
configure_full_build() {
  configure_build
  make_venv
  install_packages python3-dev
  grep -qx QUANTOPT_BUILD_PYTHON:BOOL=ON "$BUILD/CMakeCache.txt" ||
    cmake -S "$ROOT" -B "$BUILD" --log-level=WARNING \
      -DQUANTOPT_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$VENV/bin/python"
}

# configure_preset name [options...]: makes that sanitizer build the one to work on.
configure_preset() {
  install_packages "${BUILD_PACKAGES[@]}" libclang-rt-22-dev llvm-22
  make_venv
  BUILD=$ROOT/build-$1
  cmake -S "$ROOT" --preset "$1" --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_{EXE,MODULE,SHARED}_LINKER_FLAGS=-fuse-ld=lld "${@:2}" >/dev/null
  # MLIR is not instrumented, so it would not undo the poisoning that its headers do.
  # The status tells a report from a refusal.
  export ASAN_OPTIONS=allow_user_poisoning=0:allocator_may_return_null=1:exitcode=99
  export UBSAN_OPTIONS=print_stacktrace=1:exitcode=99
}

# build [targets...]
build() {
  # Lets checkouts in different folders share the compiler cache.
  CCACHE_BASEDIR=$ROOT CCACHE_SLOPPINESS=pch_defines,time_macros \
    cmake --build "$BUILD" --parallel "$(getconf _NPROCESSORS_ONLN)" --target "$@"
}

# Creates the pinned Python environment, or updates it if the pins have changed.
make_venv() {
  local pins=$ROOT/utils/requirements.txt python=python3
  cmp -s "$pins" "$VENV/requirements.txt" && return
  install_packages python3-venv
  is_debian && python=/usr/bin/python3
  echo "Installing Python packages into $VENV"
  "$python" -m venv "$VENV"
  # The pins are complete, but leave out OpenVINO's telemetry.
  "$VENV/bin/pip" install --quiet --no-deps -r "$pins"
  cp "$pins" "$VENV/requirements.txt"
}

# One quick test runs on the oldest ONNX Runtime that we support.
install_oldest_runtime() {
  [[ -d $BUILD/oldest-runtime ]] ||
    "$VENV/bin/pip" install --quiet --no-deps --target "$BUILD/oldest-runtime" onnxruntime==1.24.2
}

# Arm's reference model and compiler pin older packages, so they live apart.
install_arm_tools() {
  local pins=$ROOT/utils/requirements-arm.txt
  cmp -s "$pins" "$BUILD/arm/requirements.txt" && return
  echo "Installing Arm's tools into $BUILD/arm"
  "$VENV/bin/python" -m venv "$BUILD/arm"
  "$BUILD/arm/bin/pip" install --quiet --no-deps -r "$pins"
  cp "$pins" "$BUILD/arm/requirements.txt"
}
