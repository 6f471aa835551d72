set(QUANTOPT_PYTHON_HEADERS "" CACHE PATH
  "The headers of another Python than the one that runs, for utils/wheel")
set(QUANTOPT_PYTHON_SUFFIX "" CACHE STRING
  "The end of the module's name for that Python, such as .abi3.so")

set(components Interpreter)
if(NOT QUANTOPT_PYTHON_HEADERS)
  list(APPEND components Development.Module)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS ${components})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)

set(bindings BindCalibration.cpp BindMedia.cpp BindModel.cpp
  InstalledRuntimes.cpp Module.cpp)
if(QUANTOPT_PYTHON_HEADERS)
  # nanobind's own rules ask the interpreter, which is not the right one.
  cmake_path(GET nanobind_ROOT PARENT_PATH nanobind)
  add_library(_core MODULE ${bindings} OlderGlibc.cpp
    ${nanobind}/src/nb_combined.cpp)
  target_link_options(_core PRIVATE LINKER:--wrap=arc4random)
  target_include_directories(_core SYSTEM PRIVATE ${QUANTOPT_PYTHON_HEADERS}
    ${nanobind}/include ${nanobind}/ext/robin_map/include)
  target_compile_options(_core PRIVATE -Os -fno-strict-aliasing)
  set_target_properties(_core PROPERTIES
    PREFIX "" SUFFIX ${QUANTOPT_PYTHON_SUFFIX} CXX_VISIBILITY_PRESET hidden)
  if(QUANTOPT_PYTHON_SUFFIX MATCHES abi3)
    target_compile_definitions(_core PRIVATE Py_LIMITED_API=0x030C0000)
  endif()
else()
  find_package(nanobind REQUIRED CONFIG)
  nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${bindings})
endif()
quantopt_configure_target(_core)
target_link_libraries(_core PRIVATE QuantOptTools)
quantopt_install(_core .)

# PYTHONPATH=build/python finds a whole package.
set(package ${CMAKE_CURRENT_BINARY_DIR}/quant_opt)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/quant_opt
  quant_opt/*.py quant_opt/*.pyi quant_opt/py.typed)
foreach(source ${sources})
  configure_file(quant_opt/${source} ${package}/${source} COPYONLY)
endforeach()
