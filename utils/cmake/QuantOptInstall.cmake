# Installs the headers and the CMake package, and describes the .deb.

install(DIRECTORY include/quantopt ${PROJECT_BINARY_DIR}/include/quantopt
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT Development
  FILES_MATCHING PATTERN *.h PATTERN *.td PATTERN *.h.inc
  PATTERN CMakeFiles EXCLUDE)
install(FILES docs/reference/config.schema.json
  DESTINATION ${CMAKE_INSTALL_DATADIR}/quant-opt COMPONENT Development)
install(FILES LICENSE RENAME copyright
  DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/quant-opt COMPONENT Development)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/QuantOpt)
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/QuantOptConfig.cmake.in
  package/QuantOptConfig.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(package/QuantOptConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/
  DESTINATION ${package_folder} COMPONENT Development)
install(EXPORT QuantOptTargets NAMESPACE QuantOpt::
  DESTINATION ${package_folder} COMPONENT Development)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME quant-opt)
set(CPACK_PACKAGE_CONTACT "The quant-opt authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY
  "Post-training quantization of ONNX and MLIR models")
set(CPACK_PACKAGE_DESCRIPTION
  "The tools, libraries, headers and mlir-opt plugin of quant-opt.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libmlir-22-dev, llvm-22-dev, mlir-22-tools")
include(CPack)
