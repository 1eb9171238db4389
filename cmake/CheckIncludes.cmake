# Fails if a file below FOLDER includes anything but the standard library, the public API, its own layer, the layers
# in USES, and the outside headers whose paths start as one in HEADERS does. <csignal> counts as an outside
# header, since signals differ between operating systems.
cmake_minimum_required(VERSION 3.25)
cmake_path(GET FOLDER FILENAME layer)
set(own_layers onnxslim ${layer} ${USES})
list(TRANSFORM own_layers APPEND /)
list(JOIN own_layers | own)
set(allowed "^\"(${own})[a-z0-9_/]+\\.[a-z]+\"|^<[a-z_]+>")
if(HEADERS)
  list(JOIN HEADERS | outside)
  string(APPEND allowed "|^<(${outside})")
endif()

file(GLOB_RECURSE files ${FOLDER}/*.cpp ${FOLDER}/*.hpp)
foreach(file IN LISTS files)
  file(STRINGS ${file} includes REGEX "^ *# *include")
  list(TRANSFORM includes REPLACE "^ *# *include *" "")
  foreach(header IN LISTS includes)
    if(NOT header MATCHES "${allowed}" OR (header MATCHES "^<csignal>" AND NOT "csignal" IN_LIST HEADERS))
      message(SEND_ERROR "${file} includes ${header}, which CMakeLists.txt does not allow in the layer ${layer}")
    endif()
  endforeach()
endforeach()
