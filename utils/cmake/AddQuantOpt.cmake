# Helpers that give every target the same flags and layout.

add_custom_target(quantopt-headers)
add_custom_target(quantopt-reference)

function(quantopt_configure_target name)
  target_include_directories(${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # Generated code is exempt from warnings.
  target_include_directories(${name} SYSTEM PUBLIC
    $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
    "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS}>")
  target_compile_features(${name} PUBLIC cxx_std_20)
  # Contraction would make scales depend on the compiler and its flags.
  target_compile_options(${name} PRIVATE
    -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
    -ffp-contract=off $<$<BOOL:${QUANTOPT_WERROR}>:-Werror>)
endfunction()

# Installs a target into `folder`, from where it finds the libraries by a
# relative path.
function(quantopt_install name folder)
  if(NOT QUANTOPT_INSTALL)
    return()
  endif()
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY ${folder}
    OUTPUT_VARIABLE to_libraries)
  set(origin $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
  if(NOT QUANTOPT_STATIC)
    set_target_properties(${name} PROPERTIES
      INSTALL_RPATH "${origin}/${to_libraries}" INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
  install(TARGETS ${name} ${ARGN} DESTINATION ${folder} COMPONENT Runtime)
endfunction()

# quantopt_add_library(name sources... [USES_MLIR] [PUBLIC libs] [PRIVATE libs])
function(quantopt_add_library name)
  cmake_parse_arguments(ARG "USES_MLIR" "" "PUBLIC;PRIVATE" ${ARGN})
  if(QUANTOPT_STATIC)
    add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  else()
    # The libraries are shared, so that a program and its plugins have one copy.
    add_library(${name} SHARED ${ARG_UNPARSED_ARGUMENTS})
    target_link_options(${name} PRIVATE
      $<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic-functions>)
    quantopt_install(${name} ${CMAKE_INSTALL_LIBDIR} EXPORT QuantOptTargets)
  endif()
  string(REPLACE QuantOpt "" part ${name})
  add_library(QuantOpt::${part} ALIAS ${name})
  set_target_properties(${name} PROPERTIES DEFINE_SYMBOL "" EXPORT_NAME ${part})
  quantopt_configure_target(${name})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(ARG_USES_MLIR)
    target_link_libraries(${name} PUBLIC ${QUANTOPT_MLIR})
    add_dependencies(${name} quantopt-headers)
    # MLIR-facing code runs once per node. -O1 builds it in much less time.
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
    if(QUANTOPT_PRECOMPILE)
      target_precompile_headers(${name} REUSE_FROM QuantOptPrecompiled)
    endif()
  endif()
endfunction()

# Upstream's headers take most of the time that an MLIR-facing file compiles.
if(QUANTOPT_PRECOMPILE)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
  add_library(QuantOptPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
  quantopt_configure_target(QuantOptPrecompiled)
  target_compile_options(QuantOptPrecompiled PRIVATE $<$<CONFIG:Release>:-O1>)
  # A timestamp would defeat ccache.
  target_compile_options(QuantOptPrecompiled PRIVATE
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  target_precompile_headers(QuantOptPrecompiled PRIVATE
    <llvm/ADT/TypeSwitch.h> <llvm/Support/FormatVariadic.h>
    <llvm/Support/JSON.h> <mlir/Dialect/Func/IR/FuncOps.h>
    <mlir/IR/PatternMatch.h> <any> <deque> <list> <map> <mutex> <set>)
endif()

# Exempts sources of a USES_MLIR library from -O1.
function(quantopt_optimize_fully)
  set_source_files_properties(${ARGN}
    PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>
    SKIP_PRECOMPILE_HEADERS ON)
endfunction()

function(quantopt_add_executable name)
  cmake_parse_arguments(ARG "" "" "PRIVATE" ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  quantopt_configure_target(${name})
  target_link_libraries(${name} PRIVATE ${ARG_PRIVATE})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# quantopt_tablegen(input.td output flags...)
# Markdown goes to the reference, and all else beside the headers.
function(quantopt_tablegen input output)
  set(umbrella quantopt-headers)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  if(output MATCHES "\\.md$")
    set(umbrella quantopt-reference)
    set(path ${PROJECT_BINARY_DIR}/reference/${output})
  endif()
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${path}
    COMMAND mlir-tblgen ${ARGN} ${includes}
      -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/${input}
      --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${input}
    DEPFILE ${path}.d
    COMMENT "Generating ${output}")
  string(MAKE_C_IDENTIFIER quantopt-${output} target)
  add_custom_target(${target} DEPENDS ${path})
  add_dependencies(${umbrella} ${target})
endfunction()
