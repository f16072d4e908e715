include(plugin/tests.cmake)
if(SHUNTER_NODE_ONLY)
  return()
endif()

find_package(GTest REQUIRED)
find_path(RAPIDCHECK_INCLUDE_DIR rapidcheck.h REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${sources})
target_include_directories(unit-tests SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE_DIR})
target_link_libraries(unit-tests PRIVATE shunter_cli GTest::gtest_main PkgConfig::RE2 ${RAPIDCHECK_LIBRARY})
target_compile_options(unit-tests PRIVATE -O0) # they compile in half the time and still run in seconds
set_target_properties(unit-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(unit/megatron_rules_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            SHUNTER_TRIPS="${CMAKE_CURRENT_SOURCE_DIR}/data/trips")
set_source_files_properties(unit/bridge_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            SHUNTER_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

add_test(NAME unit-tests COMMAND unit-tests --gtest_brief=1)
set_tests_properties(unit-tests PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=500")
