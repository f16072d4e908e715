file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/version.hpp
     CONTENT "#pragma once\n#define SHUNTER_VERSION \"${PROJECT_VERSION}\"\n")
file(GLOB data_paths CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/*)
list(REMOVE_ITEM data_paths ${PROJECT_SOURCE_DIR}/data/rules)
foreach(path IN LISTS data_paths ITEMS ${PROJECT_SOURCE_DIR}/examples)
  shunter_embed(${path})
endforeach()

# A folder includes only those above it; scripts/check-layers reads the order from here.
shunter_layer(base)
shunter_layer(machine)
shunter_layer(place)
shunter_layer(bind)

add_executable(shunter-bind bind/main.cpp)
target_link_libraries(shunter-bind PRIVATE shunter_bind)
if(NOT SHUNTER_SANITIZE)
  target_link_options(shunter-bind PRIVATE -static)
endif()
install(TARGETS shunter-bind)
add_custom_target(programs DEPENDS shunter-bind)
include(plugin/plugin.cmake)

# Outside bin/, so that it replaces AMD's gpurun only for those who put this folder on their PATH.
set(gpurun_link ${PROJECT_BINARY_DIR}/libexec/shunter/gpurun)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/shunter)
file(CREATE_LINK ../../${CMAKE_INSTALL_BINDIR}/shunter-bind ${gpurun_link} SYMBOLIC)
install(FILES ${gpurun_link} DESTINATION libexec/shunter)

if(SHUNTER_NODE_ONLY)
  return()
endif()

shunter_layer(dumps EXPAT::EXPAT PkgConfig::HWLOC)
shunter_layer(rules shunter_lua)
include(rules/pack/pack.cmake)
shunter_layer(megatron PkgConfig::YAML)
shunter_layer(plugin)
shunter_layer(tune)
shunter_layer(judge PkgConfig::RE2)
shunter_layer(job)
shunter_layer(history PkgConfig::SQLITE)
shunter_layer(launch)
shunter_layer(run Threads::Threads)
shunter_layer(stack Threads::Threads)
shunter_layer(report)
shunter_layer(cli)

add_executable(shunter cli/main.cpp)
target_link_libraries(shunter PRIVATE shunter_cli)

add_dependencies(programs shunter)
