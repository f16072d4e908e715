cmake_minimum_required(VERSION 3.22)
project(shunter VERSION 0.1.0 LANGUAGES CXX)

option(SHUNTER_TESTS "Build the unit tests and test helpers" OFF)
option(SHUNTER_WERROR "Treat warnings as errors" OFF)
option(SHUNTER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(src)
if(SHUNTER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
