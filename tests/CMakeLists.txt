find_package(GTest CONFIG REQUIRED)
include(GoogleTest)
add_compile_options(-O0) # tests take far longer to optimize than to run

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
compile_by_folder(test_support)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC onnxslim GTest::gtest ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf header_fmt
  Eigen3::Eigen)
target_compile_definitions(test_support PUBLIC
  ONNXSLIM_BINARY="$<TARGET_FILE:onnxslim-cpp>" ONNXSLIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# These start processes with fork or a shell. tests/platforms covers the same ground for Windows.
set(needs_unix "/cli/|/loss/|/io/replacing_test|/check/random_graphs_test")

# Each folder with *_test.cpp files is one program: tests/shape gives the target shape_tests.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(WIN32)
    list(FILTER sources EXCLUDE REGEX "/tests(${needs_unix})")
  endif()
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_tests ${sources})
  put_runtime_beside(${folder}_tests)
  compile_by_folder(${folder}_tests)
  target_link_libraries(${folder}_tests PRIVATE test_support GTest::gtest_main)
  add_dependencies(${folder}_tests onnxslim-cpp)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endforeach()

add_test(NAME Layers COMMAND ${CMAKE_COMMAND} -DCHECK=${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake
  -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/layers -P ${CMAKE_CURRENT_SOURCE_DIR}/layers/run.cmake)

# It packs what is in build/, so other build folders have nothing to add.
if(PROJECT_BINARY_DIR STREQUAL "${PROJECT_SOURCE_DIR}/build")
  add_test(NAME Packages COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/run)
  set_tests_properties(Packages PROPERTIES RUN_SERIAL TRUE) # it may link the program again while others run it
endif()
