# Compiles the files of each folder as one, since they would spend most of their time on the same library templates.
function(compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ONNXSLIM_UNITY} UNITY_BUILD_MODE GROUP
    UNITY_BUILD_RELOCATABLE ON) # so that checkouts share compiled files
endfunction()

# Makes the target's build fail if a file in the folder includes what is not named.
function(check_includes target folder)
  cmake_parse_arguments(ARG "" "" "USES;HEADERS" ${ARGN})
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.hpp)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckIncludes.cmake)
  add_custom_command(OUTPUT ${target}.includes DEPENDS ${files} ${script} VERBATIM
    COMMENT "Checking the includes of ${folder}"
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/${folder} "-DUSES=${ARG_USES}" "-DHEADERS=${ARG_HEADERS}"
      -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${target}.includes)
  add_custom_target(${target}_includes DEPENDS ${target}.includes)
  add_dependencies(${target} ${target}_includes)
endfunction()

# Makes the library slim_NAME of the folder NAME and its subfolders, except the one named by WITHOUT. The layers that
# it uses must be made first.
function(add_layer folder)
  cmake_parse_arguments(ARG "" "WITHOUT" "USES;HEADERS;LINKS" ${ARGN})
  cmake_path(GET folder FILENAME name)
  list(TRANSFORM ARG_USES PREPEND slim_ OUTPUT_VARIABLE lower_layers)
  foreach(lower IN LISTS lower_layers)
    if(NOT TARGET ${lower})
      message(FATAL_ERROR "${folder} cannot use ${lower}, which is not below it")
    endif()
  endforeach()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(ARG_WITHOUT)
    list(FILTER sources EXCLUDE REGEX "/${name}/${ARG_WITHOUT}/[^/]*$")
  endif()
  add_library(slim_${name} STATIC ${sources})
  compile_by_folder(slim_${name})
  check_includes(slim_${name} ${folder} USES ${ARG_USES} HEADERS ${ARG_HEADERS})
  target_include_directories(slim_${name} PUBLIC include src passes)
  target_link_libraries(slim_${name} PUBLIC ${lower_layers} PRIVATE ${ARG_LINKS})
  set_property(GLOBAL APPEND PROPERTY ONNXSLIM_LAYERS slim_${name})
endfunction()
