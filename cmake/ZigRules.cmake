# The commands that zig has under its own name. CMake reads this after its own rules for the platform.
foreach(language C CXX)
  set(CMAKE_${language}_ARCHIVE_CREATE "\"${ZIG}\" ar qcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_APPEND "\"${ZIG}\" ar qs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "")
  string(APPEND CMAKE_${language}_FLAGS_INIT " -g0 -fno-sanitize=undefined") # zig turns both on by itself
  set(CMAKE_${language}_LINKER_WRAPPER_FLAG -Wl,) # it knows fewer options after -Xlinker
  set(CMAKE_${language}_LINKER_WRAPPER_FLAG_SEP ,)
endforeach()
set(CMAKE_RC_OUTPUT_EXTENSION .res)
set(CMAKE_RC_COMPILE_OBJECT "\"${ZIG}\" rc /fo <OBJECT> -- <SOURCE>")
