cmake_minimum_required(VERSION 3.25)
project(QuantOpt VERSION 0.2.0 LANGUAGES C CXX)

option(QUANTOPT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(QUANTOPT_BUILD_PYTHON "Build the Python module" OFF)
option(QUANTOPT_BUILD_FUZZERS "Build the fuzzers; see the sanitizers preset" OFF)
option(QUANTOPT_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})
option(QUANTOPT_PRECOMPILE "Precompile upstream's headers" OFF)
option(QUANTOPT_STATIC "Link our libraries and MLIR into each program" OFF)
option(QUANTOPT_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# A changed library needs no relinking of those that use it.
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
# Not a folder for each architecture, which would depend on the prefix.
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Libraries, within the prefix")
include(GNUInstallDirs)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/utils/cmake)
include(QuantOptDependencies)
include(AddQuantOpt)

# The shared runtime of Clang's sanitizers is not on the loader's path.
if(CMAKE_CXX_FLAGS MATCHES -shared-libsan)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir
    OUTPUT_VARIABLE runtime_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
  add_link_options(LINKER:-rpath,${runtime_dir})
endif()

add_subdirectory(include/quantopt)
add_subdirectory(lib)
add_subdirectory(tools)
if(QUANTOPT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(QUANTOPT_INSTALL AND NOT QUANTOPT_STATIC)
  include(QuantOptInstall)
endif()
if(QUANTOPT_BUILD_TESTS)
  add_subdirectory(test)
endif()
