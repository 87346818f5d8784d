cmake_minimum_required(VERSION 3.22)
project(reweave VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Record-and-replay schedule explorer for concurrent C++")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "reweave needs Linux on x86-64 with glibc")
endif()

include(cmake/TestDependencies.cmake)
option(REWEAVE_BUILD_TESTS "Build reweave's tests and examples" ${reweave_can_test})
option(REWEAVE_BUILD_FUZZERS "Instrument the build for libFuzzer, and add the fuzzers (needs clang)" OFF)
option(REWEAVE_INSTALL "Add reweave's install rules" ${PROJECT_IS_TOP_LEVEL})
option(REWEAVE_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  # A project that names no build type should not get an engine that is ten times slower.
  add_compile_options($<$<CONFIG:>:-O2>)
endif()

include(cmake/Components.cmake)

add_subdirectory(engine)
if(REWEAVE_BUILD_FUZZERS)
  add_compile_options(-g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
add_subdirectory(proto)
add_subdirectory(recorder)
add_subdirectory(report)
add_subdirectory(replay)
add_subdirectory(cli)

include(cmake/PublicTargets.cmake)
if(REWEAVE_INSTALL)
  add_subdirectory(packaging)
endif()
if(REWEAVE_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()

if(REWEAVE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
