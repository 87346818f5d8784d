# reweave_discover_tests(TARGET [RUNS count] [TIME duration] [SCHEDULES folder] [JUNIT folder]
#                        [OPTIONS flag...] [TEST_PREFIX prefix] [PROPERTIES name value...])
#
# Registers each test of a GoogleTest binary with CTest, to be explored by `reweave run`, and each schedule
# pinned for it, to be checked by `reweave verify`. docs/ci.md has the details.
#
# CTest includes this file too, and lists the tests when it starts: a new test or schedule needs no configuring.

cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

function(reweave_discover_tests target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "RUNS;TIME;SCHEDULES;JUNIT;TEST_PREFIX" "OPTIONS;PROPERTIES")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "reweave_discover_tests(${target}): unknown argument or missing value: "
                        "${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  if(NOT DEFINED arg_TEST_PREFIX)
    set(arg_TEST_PREFIX reweave.)
  endif()
  if(DEFINED arg_RUNS)
    list(APPEND arg_OPTIONS --runs ${arg_RUNS})
  endif()
  if(DEFINED arg_TIME)
    list(APPEND arg_OPTIONS --time ${arg_TIME})
  endif()
  if(NOT arg_OPTIONS MATCHES "(^|;)--archive(=|;)")
    list(APPEND arg_OPTIONS --archive ${CMAKE_CURRENT_BINARY_DIR}/.reweave)
  endif()
  if(DEFINED arg_SCHEDULES)
    cmake_path(ABSOLUTE_PATH arg_SCHEDULES NORMALIZE)
    if(NOT IS_DIRECTORY "${arg_SCHEDULES}")
      message(FATAL_ERROR "reweave_discover_tests(${target}): there is no folder ${arg_SCHEDULES}")
    endif()
  endif()
  if(DEFINED arg_JUNIT)
    cmake_path(ABSOLUTE_PATH arg_JUNIT BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} NORMALIZE)
  endif()
  add_dependencies(${target} reweave::cli)

  string(MAKE_C_IDENTIFIER "${target}_${arg_TEST_PREFIX}" stem)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${stem}tests)
  file(GENERATE OUTPUT "${script}-$<CONFIG>.cmake" CONTENT
       "include([==[${CMAKE_CURRENT_FUNCTION_LIST_FILE}]==])
reweave_add_listed_tests([==[$<TARGET_FILE:reweave::cli>]==] [==[$<TARGET_FILE:${target}>]==]
  [==[${arg_TEST_PREFIX}]==] [==[${arg_OPTIONS}]==] [==[${arg_SCHEDULES}]==] [==[${arg_JUNIT}]==]
  [==[${arg_PROPERTIES}]==] [==[${CMAKE_COMMAND}]==])\n")
  get_property(has_many_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(has_many_configurations)
    set(configuration "\${CTEST_CONFIGURATION_TYPE}")
  else()
    set(configuration "${CMAKE_BUILD_TYPE}")
  endif()
  file(WRITE "${script}.cmake" "include(\"${script}-${configuration}.cmake\")\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${script}.cmake")
endfunction()

# The rest runs inside CTest. These two see the variables of reweave_add_listed_tests.

function(reweave_add_listed_test name test)
  if(junit)
    string(REPLACE "/" "-" file "${name}")
    list(APPEND options --junit "${junit}/${file}.xml")
  endif()
  add_test("${name}" "${reweave}" ${ARGN} ${options} -- "${program}" "--gtest_filter=${test}")
  set_tests_properties("${name}" PROPERTIES LABELS reweave ${properties})
  if(test MATCHES "(^|[./])DISABLED_")
    set_tests_properties("${name}" PROPERTIES DISABLED TRUE)
  endif()
endfunction()

# What cannot be checked has to fail, rather than drop out of the list unseen.
function(reweave_add_failing_test name cause)
  add_test("${name}" "${cmake}" -E echo "reweave: ${cause}")
  set_tests_properties("${name}" PROPERTIES LABELS reweave WILL_FAIL TRUE)
endfunction()

function(reweave_add_listed_tests reweave program prefix options schedules junit properties cmake)
  execute_process(COMMAND "${program}" --gtest_list_tests OUTPUT_VARIABLE listing RESULT_VARIABLE status
                  TIMEOUT 60)
  if(NOT status EQUAL 0)
    reweave_add_failing_test("${prefix}not_listed" "${program} --gtest_list_tests gave: ${status}")
    return()
  endif()
  if(junit)
    file(MAKE_DIRECTORY "${junit}")
  endif()

  string(REGEX REPLACE " *#[^\n]*" "" listing "${listing}")
  string(REGEX REPLACE "[][;\\]" "?" listing "${listing}")
  string(REPLACE "\n" ";" lines "${listing}")
  set(suite "")
  set(tests "")
  foreach(line IN LISTS lines)
    if(line MATCHES "^[^ ]+\\.$")
      set(suite "${line}")
    elseif(suite AND line MATCHES "^  ([^ ]+)$")
      set(test "${suite}${CMAKE_MATCH_1}")
      list(APPEND tests "${test}")
      reweave_add_listed_test("${prefix}${test}" "${test}" run)
    endif()
  endforeach()

  if(schedules)
    file(GLOB_RECURSE pins RELATIVE "${schedules}" "${schedules}/*.schedule")
    foreach(pin IN LISTS pins)
      # Suite.Name.schedule, or Suite.Name.label.schedule
      string(REGEX MATCH "^[^.]+\\.[^.]+" test "${pin}")
      if(test IN_LIST tests)
        reweave_add_listed_test("${prefix}${pin}" "${test}" verify "${schedules}/${pin}")
      else()
        reweave_add_failing_test("${prefix}${pin}" "${schedules}/${pin} is named after no test of ${program}")
      endif()
    endforeach()
  endif()
endfunction()

cmake_policy(POP)
