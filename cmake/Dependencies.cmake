find_package(Threads REQUIRED)

# Used through their headers alone, so that the wrapper can be linked statically.
add_library(shunter_headers INTERFACE)
set(headers fmt/core.h tl/expected.hpp nlohmann/json.hpp)
if(NOT SHUNTER_NODE_ONLY)
  list(APPEND headers toml++/toml.h CLI/CLI.hpp)
endif()
foreach(header IN LISTS headers)
  string(MAKE_C_IDENTIFIER "${header}_DIR" folder)
  find_path(${folder} ${header} REQUIRED)
  target_include_directories(shunter_headers SYSTEM INTERFACE ${${folder}})
endforeach()

include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_INCLUDES ${fmt_core_h_DIR} ${PROJECT_SOURCE_DIR}/src)
check_cxx_source_compiles([[
  #include "base/fmt_instance.cpp"
  int main() { return fmt::format("{}", 1.5).empty(); }]] SHUNTER_FMT_COMPILES_ONCE)
if(NOT SHUNTER_FMT_COMPILES_ONCE)
  target_compile_definitions(shunter_headers INTERFACE FMT_HEADER_ONLY)
endif()

if(SHUNTER_NODE_ONLY)
  return()
endif()

find_package(PkgConfig REQUIRED)
find_package(EXPAT REQUIRED)
find_package(Lua 5.4 EXACT REQUIRED)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
# Some re2.pc files ask for an older C++ standard.
set_target_properties(PkgConfig::RE2 PROPERTIES INTERFACE_COMPILE_OPTIONS "")

add_library(shunter_lua INTERFACE)
target_include_directories(shunter_lua SYSTEM INTERFACE ${LUA_INCLUDE_DIR})
target_link_libraries(shunter_lua INTERFACE ${LUA_LIBRARIES})
