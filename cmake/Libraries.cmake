# Finds the outside libraries.
find_package(Threads REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

# Makes the target header_NAME of a library that is used without compiled parts.
function(find_header_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  add_library(header_${name} INTERFACE IMPORTED)
  target_include_directories(header_${name} INTERFACE ${${name}_INCLUDE_DIR})
endfunction()
find_header_library(utfcpp utf8/checked.h)
find_header_library(fmt fmt/format.h)
target_compile_definitions(header_fmt INTERFACE FMT_HEADER_ONLY)

# Not through libzip's own package file, which insists on its command-line tools.
find_package(ZLIB REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
add_library(libzip INTERFACE IMPORTED)
target_include_directories(libzip INTERFACE ${ZIP_INCLUDE_DIR})
target_link_libraries(libzip INTERFACE ${ZIP_LIBRARY} ZLIB::ZLIB)
if(ZIP_LIBRARY MATCHES "zip[.]a$")
  target_compile_definitions(libzip INTERFACE ZIP_STATIC)
endif()

find_path(PNG_INCLUDE_DIR png.h REQUIRED)
find_library(PNG_LIBRARY NAMES png16 libpng16_static REQUIRED)
find_path(TURBOJPEG_INCLUDE_DIR turbojpeg.h REQUIRED)
find_library(TURBOJPEG_LIBRARY turbojpeg REQUIRED)
add_library(picture_codecs INTERFACE IMPORTED)
target_include_directories(picture_codecs INTERFACE ${PNG_INCLUDE_DIR} ${TURBOJPEG_INCLUDE_DIR})
target_link_libraries(picture_codecs INTERFACE ${PNG_LIBRARY} ${TURBOJPEG_LIBRARY} ZLIB::ZLIB)

# ONNX Runtime is not linked, but loaded on first use under this name.
if(WIN32)
  set(runtime_name onnxruntime.dll)
elseif(APPLE)
  set(runtime_name libonnxruntime.1.dylib)
else()
  set(runtime_name libonnxruntime.so.1)
endif()
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_file(ONNXRUNTIME_LIBRARY ${runtime_name} PATHS ${CMAKE_PREFIX_PATH} ${CMAKE_SYSTEM_PREFIX_PATH}
  PATH_SUFFIXES lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE} bin REQUIRED)
cmake_path(GET ONNXRUNTIME_LIBRARY PARENT_PATH runtime_dir)
list(APPEND CMAKE_BUILD_RPATH ${runtime_dir})

# Windows has no rpath, and looks in the program's own folder. macOS is told to, so that installing need not relink.
if(APPLE)
  set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
  set(CMAKE_INSTALL_RPATH @loader_path/../lib/onnxslim @loader_path)
endif()
function(put_runtime_beside target)
  if(NOT LINUX)
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
      COMMAND ${CMAKE_COMMAND} -E copy_if_different ${ONNXRUNTIME_LIBRARY} $<TARGET_FILE_DIR:${target}>)
  endif()
endfunction()
