# The component "program" is the binary and the libraries that it loads; "library" adds what find_package needs.
# The layout is fixed, so that the installed folder can be moved.
include(CMakePackageConfigHelpers)
set(bundle_dir lib/onnxslim)
set(package_dir lib/cmake/onnxslim)

# Users link one archive, and never see the layers.
get_property(layers GLOBAL PROPERTY ONNXSLIM_LAYERS)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(onnxslim_archive STATIC ${objects})
set_target_properties(onnxslim_archive PROPERTIES OUTPUT_NAME onnxslim ARCHIVE_OUTPUT_DIRECTORY archive
  LINKER_LANGUAGE CXX)
add_dependencies(onnxslim-cpp onnxslim_archive) # so that whoever built the program can install

# An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, which may hold another libonnx or ONNX Runtime.
target_link_options(onnxslim-cpp PRIVATE LINKER:--disable-new-dtags)
set_target_properties(onnxslim-cpp PROPERTIES INSTALL_RPATH "$ORIGIN/../${bundle_dir}")
install(TARGETS onnxslim-cpp DESTINATION bin COMPONENT program)
install(FILES LICENSE DESTINATION share/licenses/onnxslim-cpp COMPONENT program)
configure_file(cmake/Bundle.cmake.in Bundle.cmake.in @ONLY)
file(GENERATE OUTPUT Bundle-$<CONFIG>.cmake INPUT ${PROJECT_BINARY_DIR}/Bundle.cmake.in)
install(SCRIPT ${PROJECT_BINARY_DIR}/Bundle-$<CONFIG>.cmake COMPONENT program)

configure_package_config_file(cmake/onnxslimConfig.cmake.in archive/onnxslimConfig.cmake
  INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(archive/onnxslimConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS onnxslim_archive DESTINATION lib COMPONENT library)
install(DIRECTORY include/onnxslim DESTINATION include COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/archive/onnxslimConfig.cmake
  ${PROJECT_BINARY_DIR}/archive/onnxslimConfigVersion.cmake DESTINATION ${package_dir} COMPONENT library)
