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
find_package(Eigen3 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(miniz CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(RapidJSON CONFIG REQUIRED)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)
cmake_path(GET ONNXRUNTIME_LIBRARY PARENT_PATH runtime_dir)
list(APPEND CMAKE_BUILD_RPATH ${runtime_dir}) # it is not linked, but loaded on first use

include(cmake/Layers.cmake)

# From the bottom up. A layer may include the public API, the standard library, the layers that it USES, and the
# outside HEADERS that it names.
set(protobuf_libraries ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
add_layer(src/support)
add_layer(src/platform USES support HEADERS csignal dlfcn.h fcntl.h poll.h sched.h spawn.h sys/ unistd.h
  LINKS ${CMAKE_DL_LIBS})
add_layer(src/tensor USES support platform)
add_layer(src/ir USES support tensor)
add_layer(src/proto USES support tensor ir HEADERS onnx/ google/ LINKS ${protobuf_libraries})
add_layer(src/io USES support platform tensor proto HEADERS onnx/ google/ LINKS ${protobuf_libraries})
add_layer(src/runtime USES support platform tensor HEADERS onnxruntime_c_api.h)
add_layer(src/infer USES tensor ir proto)
add_layer(src/check USES support platform tensor ir proto io runtime infer HEADERS fmt/ miniz.h
  LINKS fmt::fmt miniz::miniz)
add_layer(src/target USES support ir infer)
add_layer(src/rewrite USES support ir proto infer target)
add_layer(passes/cleanup USES support tensor ir infer rewrite)
add_layer(passes/fold USES support tensor ir proto runtime infer rewrite)
add_layer(passes/shape USES support tensor ir infer rewrite)
add_layer(passes/fusion USES support tensor ir infer rewrite)
add_layer(src/transforms USES support platform tensor ir proto runtime infer check target rewrite
  HEADERS Eigen/ LINKS Eigen3::Eigen)
add_layer(src/cost USES support ir infer HEADERS fmt/ LINKS fmt::fmt)
add_layer(src/report USES support proto cost HEADERS fmt/ nlohmann/ rapidjson/
  LINKS fmt::fmt nlohmann_json::nlohmann_json RapidJSON)
add_layer(src/pipeline
  USES support platform tensor ir proto io infer check target rewrite cleanup fold shape fusion transforms cost report
  HEADERS nlohmann/ LINKS nlohmann_json::nlohmann_json)
add_library(onnxslim ALIAS slim_pipeline)

target_include_directories(slim_runtime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(slim_pipeline PRIVATE ONNXSLIM_VERSION="${PROJECT_VERSION}")

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(onnxslim-cpp ${cli_sources})
compile_by_folder(onnxslim-cpp)
check_includes(onnxslim-cpp src/cli USES support platform HEADERS fmt/)
target_link_libraries(onnxslim-cpp PRIVATE onnxslim fmt::fmt)

include(cmake/Install.cmake)

if(ONNXSLIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/fuzz)
endif()
