# Finds every library that the product links.

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR
    "quant-opt needs MLIR 22, but ${MLIR_DIR} holds ${LLVM_PACKAGE_VERSION}. "
    "Set MLIR_DIR to the lib/cmake/mlir folder of an MLIR 22 install.")
endif()

set(QUANTOPT_LLVM LLVM)
set(QUANTOPT_MLIR MLIR)
# A cross build runs this machine's mlir-tblgen, and takes the rest of MLIR from
# the same place in the sysroot.
list(TRANSFORM LLVM_INCLUDE_DIRS PREPEND "${CMAKE_SYSROOT}")
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND "${CMAKE_SYSROOT}")
if(QUANTOPT_STATIC)
  # Debian's targets for these archives would bring in the shared LLVM and z3.
  # The linker takes only the members that are needed.
  set(folder ${CMAKE_SYSROOT}${LLVM_LIBRARY_DIR})
  file(GLOB archives ${folder}/libMLIR*.a ${folder}/libLLVM*.a)
  list(JOIN archives " " archives)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/libStaticMLIR.a
    CONTENT "GROUP(@archives@)\n" @ONLY)
  set(QUANTOPT_LLVM ${PROJECT_BINARY_DIR}/libStaticMLIR.a)
  set(QUANTOPT_MLIR "")
  add_link_options(LINKER:--gc-sections LINKER:--exclude-libs,ALL)
endif()

find_package(Threads REQUIRED)
find_package(dnnl REQUIRED CONFIG)
find_package(hwy REQUIRED CONFIG)
# Newer versions of protobuf need Abseil, which only their own package finds.
find_package(Protobuf QUIET CONFIG)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

# Only the headers of FlatBuffers are used. Its package would also need flatc.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

# Debian's CMake package for libzip insists on the command-line tools too.
find_package(PkgConfig REQUIRED)
pkg_check_modules(LibZip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(LibExif REQUIRED IMPORTED_TARGET libexif)

# libcsv has neither a CMake package nor a file for pkg-config.
find_path(LIBCSV_INCLUDE_DIR csv.h REQUIRED)
find_library(LIBCSV_LIBRARY csv REQUIRED)
add_library(LibCsv::LibCsv UNKNOWN IMPORTED)
set_target_properties(LibCsv::LibCsv PROPERTIES
  IMPORTED_LOCATION ${LIBCSV_LIBRARY}
  INTERFACE_INCLUDE_DIRECTORIES ${LIBCSV_INCLUDE_DIR})

# Only ONNX's schema is used: see docs/Rationale.md.
# conda-forge has it only in the Python package.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib/python3*/site-packages
  OUTPUT_VARIABLE site_packages)
find_file(ONNX_SCHEMA onnx/onnx.proto PATHS ${site_packages} REQUIRED)
