# The built-in rules, parsed at build time. They join the layers between rules/ and the next.
add_executable(pack-rules rules/pack/main.cpp)
target_link_libraries(pack-rules PRIVATE shunter_rules)
set_target_properties(pack-rules PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB_RECURSE rule_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/rules/*)
# The list is an input too, so that removing a file packs them again.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/rule_files.txt CONTENT "${rule_files}")
set(packed_rules ${PROJECT_BINARY_DIR}/generated/packed_rules.cpp)
add_custom_command(
  OUTPUT ${packed_rules}
  COMMAND pack-rules ${PROJECT_SOURCE_DIR}/data/rules ${packed_rules}
  DEPENDS pack-rules ${rule_files} ${PROJECT_BINARY_DIR}/generated/rule_files.txt
  VERBATIM)
add_library(shunter_built_in_rules STATIC rules/pack/built_in.cpp ${packed_rules})
target_link_libraries(shunter_built_in_rules PUBLIC shunter_rules)
set(shunter_top_layer shunter_built_in_rules)
