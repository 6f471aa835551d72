add_subdirectory(Fuzz)
add_subdirectory(Unit)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
# So that utils/lint knows how the example compiles.
set(QUANTOPT_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/include)
if(NOT QUANTOPT_STATIC)
  add_subdirectory(${PROJECT_SOURCE_DIR}/docs/examples/plugin plugin)
endif()
