find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind REQUIRED CONFIG)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS
  BindCalibration.cpp
  BindModel.cpp
  InstalledRuntimes.cpp
  Module.cpp
)
quantopt_configure_target(_core)
target_link_libraries(_core PRIVATE QuantOptPipelines)
quantopt_install(_core .)

# PYTHONPATH=build/python finds a whole package.
set(package ${CMAKE_CURRENT_BINARY_DIR}/quant_opt)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/quant_opt
  quant_opt/*.py quant_opt/*.pyi quant_opt/py.typed)
foreach(source ${sources})
  configure_file(quant_opt/${source} ${package}/${source} COPYONLY)
endforeach()
