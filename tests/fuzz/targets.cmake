# One libFuzzer program for each file of targets/. Other builds only know how to compile them, for clang-tidy.
file(GLOB fuzz_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/targets/*.cpp)
set(fuzz_entry ${CMAKE_CURRENT_LIST_DIR}/entry.cpp)

add_library(shunter_fuzzed INTERFACE)
target_include_directories(shunter_fuzzed INTERFACE ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(shunter_fuzzed INTERFACE shunter_stack)

if(NOT SHUNTER_FUZZ)
  add_library(fuzz-sources OBJECT EXCLUDE_FROM_ALL ${fuzz_entry} ${fuzz_sources})
  target_link_libraries(fuzz-sources PRIVATE shunter_fuzzed)
  return()
endif()

add_library(fuzz-entry OBJECT ${fuzz_entry})
target_link_libraries(fuzz-entry PUBLIC shunter_fuzzed)
add_custom_target(fuzzers)
foreach(source IN LISTS fuzz_sources)
  cmake_path(GET source STEM name)
  add_executable(fuzz-${name} ${source})
  target_link_libraries(fuzz-${name} PRIVATE fuzz-entry)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz-${name})
endforeach()
