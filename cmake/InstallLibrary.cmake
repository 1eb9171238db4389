# The component "library": the C++ API, with the file that find_package reads.
include(CMakePackageConfigHelpers)
set(package_dir lib/cmake/onnxslim)
set(archives_dir lib/onnxslim-archives)

# Users link one archive, and never see the layers.
get_property(layers GLOBAL PROPERTY ONNXSLIM_LAYERS)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(onnxslim_archive STATIC ${objects})
set_target_properties(onnxslim_archive PROPERTIES OUTPUT_NAME onnxslim ARCHIVE_OUTPUT_DIRECTORY archive
  LINKER_LANGUAGE CXX)
add_dependencies(onnxslim-cpp onnxslim_archive) # so that whoever built the program can install

# What the program holds within itself, a user's program must link. The shared libraries are bundled already.
set(linked $<TARGET_FILE:ONNX::onnx> $<TARGET_FILE:ONNX::onnx_proto> $<TARGET_FILE:protobuf::libprotobuf> ${ZIP_LIBRARY}
  ${PNG_LIBRARY} ${TURBOJPEG_LIBRARY} $<TARGET_FILE:ZLIB::ZLIB>)
install(FILES "$<FILTER:${linked},INCLUDE,[.]a$>" DESTINATION ${archives_dir} COMPONENT library)

configure_package_config_file(cmake/onnxslimConfig.cmake.in archive/onnxslimConfig.cmake
  INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(archive/onnxslimConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS onnxslim_archive DESTINATION lib COMPONENT library)
install(DIRECTORY include/onnxslim DESTINATION include COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/archive/onnxslimConfig.cmake
  ${PROJECT_BINARY_DIR}/archive/onnxslimConfigVersion.cmake DESTINATION ${package_dir} COMPONENT library)
