# The component "program" is the binary and the libraries that it loads; "library" adds what find_package needs.
# The layout is fixed, so that the installed folder can be moved.
set(bundle_dir lib/onnxslim)
install(TARGETS onnxslim-cpp DESTINATION bin COMPONENT program)
install(FILES LICENSE DESTINATION share/licenses/onnxslim-cpp COMPONENT program)

if(LINUX)
  # An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, which may hold another ONNX Runtime.
  target_link_options(onnxslim-cpp PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(onnxslim-cpp PROPERTIES INSTALL_RPATH "$ORIGIN/../${bundle_dir}")
endif()

if(LINUX AND NOT CMAKE_CROSSCOMPILING)
  configure_file(cmake/Bundle.cmake.in Bundle.cmake.in @ONLY)
  file(GENERATE OUTPUT Bundle-$<CONFIG>.cmake INPUT ${PROJECT_BINARY_DIR}/Bundle.cmake.in)
  install(SCRIPT ${PROJECT_BINARY_DIR}/Bundle-$<CONFIG>.cmake COMPONENT program)
  include(cmake/InstallLibrary.cmake)
else()
  file(REAL_PATH ${ONNXRUNTIME_LIBRARY} runtime_file)
  install(PROGRAMS ${runtime_file} DESTINATION $<IF:$<PLATFORM_ID:Windows>,bin,${bundle_dir}> RENAME ${runtime_name}
    COMPONENT program)
endif()
