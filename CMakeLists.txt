cmake_minimum_required(VERSION 3.25)
project(onnxslim VERSION 0.2.0 LANGUAGES CXX)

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
# Check indices, since a crash is better than a wrong model. zig defines the macro for libc++ by itself.
add_compile_definitions(_GLIBCXX_ASSERTIONS)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  add_compile_options(-U_LIBCPP_HARDENING_MODE -D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST)
endif()
# Arm and AVX-512 would round a product and a sum only once, and so write other bytes.
add_compile_options(-ffp-contract=off)
if(LINUX)
  add_link_options(LINKER:--as-needed)
elseif(WIN32)
  enable_language(RC)
  add_link_options(LINKER:--stack,8388608) # as much as other systems give, for deeply nested graphs
endif()

include(cmake/Libraries.cmake)
include(cmake/Layers.cmake)

# From the bottom up. A layer may include the public API, the standard library, the layers that it USES, and the
# outside HEADERS that it names.
set(protobuf_libraries ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
add_layer(src/support HEADERS utf8.h LINKS header_utfcpp)
if(WIN32)
  set(other_system posix)
else()
  set(other_system windows)
endif()
add_layer(src/platform USES support WITHOUT ${other_system} LINKS ${CMAKE_DL_LIBS} Threads::Threads
  HEADERS crt_externs.h csignal dlfcn.h fcntl.h io.h libproc.h mach-o/ poll.h psapi.h sched.h spawn.h sys/ unistd.h
    windows.h)
if(WIN32)
  target_sources(slim_platform INTERFACE src/platform/windows/program.rc)
endif()
add_layer(src/tensor USES support platform)
add_layer(src/ir USES support tensor)
add_layer(src/proto USES support tensor ir HEADERS onnx/ google/ LINKS ${protobuf_libraries})
add_layer(src/io USES support platform tensor proto HEADERS onnx/ google/ LINKS ${protobuf_libraries})
add_layer(src/runtime USES support platform tensor HEADERS onnxruntime_cxx_api.h)
add_layer(src/infer USES tensor ir proto)
add_layer(src/samples USES support platform tensor ir runtime infer HEADERS fmt/ png.h turbojpeg.h zip.h
  LINKS header_fmt libzip picture_codecs)
add_layer(src/observe USES support platform tensor ir proto io runtime infer samples HEADERS fmt/ LINKS header_fmt)
add_layer(src/check USES support tensor ir proto runtime infer samples observe HEADERS fmt/ LINKS header_fmt)
add_layer(src/target USES support ir proto infer)
add_layer(src/rewrite USES support ir proto infer target)
add_layer(passes/cleanup USES support tensor ir infer target rewrite)
add_layer(passes/fold USES support tensor ir proto runtime infer rewrite)
add_layer(passes/shape USES support tensor ir infer rewrite)
add_layer(passes/fusion USES support tensor ir infer rewrite)
add_layer(src/transforms USES support platform tensor ir proto runtime infer samples observe check target rewrite
  HEADERS Eigen/ fmt/ LINKS Eigen3::Eigen header_fmt)
add_layer(src/cost USES support ir infer HEADERS fmt/ LINKS header_fmt)
add_layer(src/report USES support proto cost HEADERS fmt/ nlohmann/ LINKS header_fmt nlohmann_json::nlohmann_json)
add_layer(src/pipeline
  USES support platform tensor ir proto io infer samples observe check target rewrite cleanup fold shape fusion transforms
    cost report
  HEADERS fmt/ nlohmann/ LINKS header_fmt nlohmann_json::nlohmann_json)
add_library(onnxslim ALIAS slim_pipeline)

target_include_directories(slim_runtime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(slim_pipeline PRIVATE ONNXSLIM_VERSION="${PROJECT_VERSION}")

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(onnxslim-cpp ${cli_sources})
compile_by_folder(onnxslim-cpp)
check_includes(onnxslim-cpp src/cli USES support platform HEADERS fmt/)
target_link_libraries(onnxslim-cpp PRIVATE onnxslim header_fmt)

put_runtime_beside(onnxslim-cpp)

include(cmake/Install.cmake)

if(ONNXSLIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(NOT WIN32)
    add_subdirectory(tests/fuzz)
  endif()
endif()
