find_package(GTest CONFIG REQUIRED)

file(GLOB graph_sources CONFIGURE_DEPENDS graphs/*.cpp)
add_library(graph_generator STATIC ${graph_sources})
compile_by_folder(graph_generator)
target_compile_options(graph_generator PRIVATE -O0) # ONNX Runtime takes nearly all the time
target_include_directories(graph_generator PUBLIC .)
target_link_libraries(graph_generator PUBLIC test_support)
target_link_libraries(check_tests PRIVATE graph_generator)

add_executable(random_graphs random_graphs.cpp)
target_link_libraries(random_graphs PRIVATE graph_generator)
add_executable(write_seeds write_seeds.cpp)
target_link_libraries(write_seeds PRIVATE graph_generator)

# Only scripts/fuzz links the target, with clang. Every other build compiles it, so that it cannot fall behind.
add_library(fuzz_target OBJECT fuzz_reader.cpp)
target_link_libraries(fuzz_target PUBLIC slim_check)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzz_reader)
  target_link_libraries(fuzz_reader PRIVATE fuzz_target)
  target_link_options(fuzz_reader PRIVATE -fsanitize=fuzzer)
endif()
