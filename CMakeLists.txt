cmake_minimum_required(VERSION 3.22)
project(reweave VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Record-and-replay schedule explorer for concurrent C++")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "reweave needs Linux on x86-64 with glibc")
endif()

option(REWEAVE_BUILD_TESTS "Build reweave's tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(REWEAVE_BUILD_BENCH "Build reweave's benchmarks" OFF)
option(REWEAVE_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

include(GNUInstallDirs)
include(cmake/Components.cmake)

add_subdirectory(engine)
add_subdirectory(proto)
add_subdirectory(recorder)
add_subdirectory(report)
add_subdirectory(replay)
add_subdirectory(cli)

if(REWEAVE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
