# shunter_layer(FOLDER [LIBRARY...]): one static library from every source file of a folder in src/,
# apart from main.cpp. It can use the layers declared before it.
function(shunter_layer folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(shunter_${folder} STATIC ${sources})
  target_include_directories(shunter_${folder} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
  target_link_libraries(shunter_${folder} PUBLIC shunter_headers ${shunter_top_layer} PRIVATE ${ARGN})
  # Reading these headers is two fifths of an unoptimised build. A release goes without: clang-tidy cannot read GCC's
  # precompiled headers, and with them GCC's optimiser gives false warnings.
  if(NOT CMAKE_BUILD_TYPE STREQUAL "Release" AND shunter_top_layer)
    target_precompile_headers(shunter_${folder} REUSE_FROM shunter_base)
  elseif(NOT CMAKE_BUILD_TYPE STREQUAL "Release")
    target_precompile_headers(shunter_${folder} PRIVATE
      <algorithm> <cmath> <functional> <map> <memory> <optional> <set> <string> <vector> <tl/expected.hpp> <fmt/core.h>)
  endif()
  set(shunter_top_layer shunter_${folder} PARENT_SCOPE)
endfunction()

# shunter_embed(PATH): makes text of it for #include "data/NAME.inc", where NAME is the last part of the path. A file
# becomes a string literal, and a folder a list of {"path below the folder", "text"}.
function(shunter_embed source)
  cmake_path(GET source FILENAME name)
  set(literals "")
  if(IS_DIRECTORY ${source})
    file(GLOB_RECURSE paths CONFIGURE_DEPENDS RELATIVE ${source} ${source}/*)
    list(FILTER paths EXCLUDE REGEX "(^|/)(\\.|__pycache__/|shunter-runs/)")
    foreach(path IN LISTS paths)
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source}/${path})
      file(READ ${source}/${path} text)
      string(APPEND literals "{\"${path}\", R\"data(${text})data\"},\n")
    endforeach()
  else()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(READ ${source} text)
    set(literals "R\"data(${text})data\"\n")
  endif()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/data/${name}.inc CONTENT "@literals@" @ONLY)
endfunction()
