# Every folder here that has a CMakeLists.txt is an area of tests. It uses these two functions:
#
#   reweave_test([LIBRARIES target...] [TIMEOUT seconds])
#     Makes the GoogleTest binary <area>_test from the .cpp files directly in the folder, and registers each
#     of its tests with CTest as <area>.Suite.Name, with the label <area>. It links GoogleMock and
#     tests/support, and also LIBRARIES, such as reweave_report or rapidcheck. A test may take 60 s by default.
#
#   reweave_test_program(NAME [SOURCES file...] [DEFINES name...] [OPTIONS flag...] [LIBRARIES library...])
#     Builds a program under test with -O1 -g and assertions on, from programs/NAME.cpp by default. A test
#     finds it as program("<area>/NAME"). Its target is <area>_NAME, and <area>_test depends on it.
#
# Tests get the macros REWEAVE_BINARY, REWEAVE_PROGRAMS_DIR, REWEAVE_SOURCE_DIR and REWEAVE_BINARY_DIR.
# CTest runs them with the scheduler's invariants checked: see engine/core/invariants.h.
# To run one area: cmake --build build -t <area>_test && ctest --test-dir build -L <area>

find_package(GTest REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

set(REWEAVE_PROGRAMS_DIR ${CMAKE_CURRENT_BINARY_DIR}/programs)

# Tests spend their time in other processes, and optimising them would triple the time to compile them.
# Every test has exactly these flags, so one precompiled header serves them all.
add_library(reweave_test_flags INTERFACE)
target_compile_options(reweave_test_flags INTERFACE -O0 -Winvalid-pch)
target_compile_definitions(reweave_test_flags INTERFACE
  REWEAVE_BINARY="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/reweave"
  REWEAVE_PROGRAMS_DIR="${REWEAVE_PROGRAMS_DIR}"
  REWEAVE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  REWEAVE_BINARY_DIR="${PROJECT_BINARY_DIR}")

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(reweave_test_support STATIC ${support_sources})
target_link_libraries(reweave_test_support PUBLIC reweave_internal reweave_test_flags GTest::gmock GTest::gtest
                      nlohmann_json::nlohmann_json)
target_precompile_headers(reweave_test_support PRIVATE <gmock/gmock.h> <gtest/gtest.h> <nlohmann/json.hpp>
                          <chrono> <filesystem> <fstream>)

# Holds an area's programs, whichever of the two functions is called first.
macro(reweave_test_area)
  get_filename_component(area ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  if(NOT TARGET ${area}_programs)
    add_custom_target(${area}_programs)
  endif()
endmacro()

function(reweave_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" TIMEOUT LIBRARIES)
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 60)
  endif()
  reweave_test_area()
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${area}_test ${sources})
  set_target_properties(${area}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${area}_test PRIVATE reweave_test_support GTest::gmock_main ${arg_LIBRARIES})
  target_precompile_headers(${area}_test REUSE_FROM reweave_test_support)
  add_dependencies(${area}_test ${area}_programs)
  if(TARGET reweave_cli)
    add_dependencies(${area}_test reweave_cli)
  endif()
  gtest_discover_tests(${area}_test TEST_PREFIX ${area}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       NO_PRETTY_VALUES PROPERTIES TIMEOUT ${arg_TIMEOUT} LABELS ${area}
                       ENVIRONMENT REWEAVE_CHECK_INVARIANTS=1)
endfunction()

function(reweave_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEFINES;OPTIONS;LIBRARIES")
  if(NOT arg_SOURCES)
    set(arg_SOURCES programs/${name}.cpp)
  endif()
  reweave_test_area()
  add_executable(${area}_${name} ${arg_SOURCES})
  set_target_properties(${area}_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${REWEAVE_PROGRAMS_DIR}/${area})
  target_compile_options(${area}_${name} PRIVATE -O1 -g -UNDEBUG ${arg_OPTIONS})
  target_compile_definitions(${area}_${name} PRIVATE ${arg_DEFINES})
  target_link_libraries(${area}_${name} PRIVATE Threads::Threads ${arg_LIBRARIES})
  add_dependencies(${area}_programs ${area}_${name})
endfunction()

file(GLOB areas CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list_file IN LISTS areas)
  get_filename_component(folder ${list_file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
