cmake_minimum_required(VERSION 3.25)
project(onnxslim VERSION 0.1.0 LANGUAGES CXX)

option(ONNXSLIM_TESTS "Build the tests" ON)
option(ONNXSLIM_UNITY "Compile the files of each folder as one" ON)
option(ONNXSLIM_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${ONNXSLIM_WERROR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
endif()
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers)
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-pointer>) # misfires on temporaries in a conditional
add_compile_definitions(_GLIBCXX_ASSERTIONS) # a crash is better than a wrong model
add_link_options(LINKER:--as-needed)

find_package(ONNX CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)
cmake_path(GET ONNXRUNTIME_LIBRARY PARENT_PATH runtime_dir)
list(APPEND CMAKE_BUILD_RPATH ${runtime_dir}) # it is not linked, but loaded on first use

# Compiles the files of each folder as one, since they would spend most of their time on the same library templates.
function(compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ONNXSLIM_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# One library a folder, with its subfolders. It may use only the libraries that it names.
function(add_layer name folder)
  cmake_parse_arguments(ARG "" "" "USES;HIDES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} STATIC ${sources})
  compile_by_folder(${name})
  target_include_directories(${name} PUBLIC include src passes)
  target_link_libraries(${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_HIDES})
  set_property(GLOBAL APPEND PROPERTY ONNXSLIM_LAYERS ${name})
endfunction()

add_layer(slim_ir src/ir)
add_layer(slim_proto src/proto USES slim_ir HIDES ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
add_layer(slim_io src/io USES slim_proto HIDES ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
add_layer(slim_runtime src/runtime USES slim_proto HIDES ${CMAKE_DL_LIBS})
add_layer(slim_infer src/infer USES slim_proto)
add_layer(slim_rewrite src/rewrite USES slim_infer)
add_layer(slim_report src/report USES slim_infer HIDES fmt::fmt nlohmann_json::nlohmann_json)
add_layer(slim_check src/check USES slim_runtime slim_infer slim_io HIDES fmt::fmt ONNX::onnx_proto protobuf::libprotobuf)
add_layer(slim_cleanup passes/cleanup USES slim_rewrite)
add_layer(slim_fold passes/fold USES slim_rewrite slim_runtime)
add_layer(slim_shape passes/shape USES slim_rewrite)
add_layer(slim_fusion passes/fusion USES slim_rewrite)
add_layer(slim_convert passes/convert USES slim_rewrite slim_runtime)
add_layer(onnxslim src/pipeline USES slim_convert slim_cleanup slim_fold slim_shape slim_fusion slim_io slim_check
  slim_report)

target_include_directories(slim_runtime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(onnxslim PRIVATE ONNXSLIM_VERSION="${PROJECT_VERSION}")

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(onnxslim-cpp ${cli_sources})
compile_by_folder(onnxslim-cpp)
target_link_libraries(onnxslim-cpp PRIVATE onnxslim CLI11::CLI11 fmt::fmt)
set_source_files_properties(src/cli/flags.cpp PROPERTIES COMPILE_OPTIONS -O0 # CLI11 is slow to optimise
  COMPILE_DEFINITIONS ONNXSLIM_VERSION="${PROJECT_VERSION}")

include(cmake/Install.cmake)

if(ONNXSLIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/fuzz)
endif()
