# reweave_discover_tests(TARGET [RUNS count] [TIME duration] [SCHEDULES folder] [JUNIT folder]
#                        [OPTIONS flag...] [TEST_PREFIX prefix] [PROPERTIES name value...])
#
# Registers each test that `reweave suite` finds in a binary with CTest, to be explored by `reweave run`, and each
# schedule pinned for it, to be checked by `reweave verify`. docs/ci.md has the details.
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

# The rest runs inside CTest. `reweave suite --list-for-cmake` prints calls of the first two functions, which see the
# variables of reweave_add_listed_tests.

# `command` is CMake code, since a list could not hold every name that a test may have.
function(reweave_add_listed_test name is_disabled pin command)
  set(name "${prefix}${name}")
  set(verb run)
  if(NOT pin STREQUAL "")
    set(verb [[verify "${pin}"]])
  endif()
  if(junit)
    string(REGEX REPLACE "[][/;\\]" "-" file "${name}")
    list(APPEND options --junit "${junit}/${file}.xml")
  endif()
  # A TIMEOUT is meant for one launch, and must not fail a campaign that is only slow. So the campaign ends by itself,
  # and CTest allows for its time, with shrinking.
  list(FIND properties TIMEOUT index)
  if(NOT index EQUAL -1)
    math(EXPR index "${index} + 1")
    list(GET properties ${index} timeout)
    if(timeout MATCHES "^([0-9]+)" AND timeout GREATER 0)
      set(timeout ${CMAKE_MATCH_1})
      if(NOT DEFINED campaign_seconds)
        math(EXPR campaign_seconds "${timeout} + 1")
        list(APPEND options --time ${campaign_seconds}s)
        if(NOT has_runs)
          list(APPEND options --runs 1000)
        endif()
      endif()
      math(EXPR timeout "${timeout} + ${campaign_seconds} + 30")
      list(APPEND properties TIMEOUT ${timeout})
    endif()
  endif()
  cmake_language(EVAL CODE "add_test(\"\${name}\" \"\${reweave}\" ${verb} \${options} -- ${command})")
  set_tests_properties("${name}" PROPERTIES LABELS reweave ${properties})
  if(is_disabled)
    set_tests_properties("${name}" PROPERTIES DISABLED TRUE)
  endif()
endfunction()

function(reweave_add_stray_schedule pin)
  reweave_add_failing_test("${prefix}${pin}" "reweave: ${schedules}/${pin} is named after no test of ${program}")
endfunction()

# What cannot be checked has to fail, rather than drop out of the list unseen.
function(reweave_add_failing_test name message)
  add_test("${name}" "${cmake}" -E echo "${message}")
  set_tests_properties("${name}" PROPERTIES LABELS reweave WILL_FAIL TRUE)
endfunction()

function(reweave_add_listed_tests reweave program prefix options schedules junit properties cmake)
  set(pins "")
  if(schedules)
    set(pins --schedules "${schedules}")
  endif()
  execute_process(COMMAND "${reweave}" suite --list-for-cmake ${options} ${pins} -- "${program}"
                  OUTPUT_VARIABLE calls ERROR_VARIABLE complaint RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    reweave_add_failing_test("${prefix}not_listed" "The tests of ${program} were not listed (${status}). ${complaint}")
    return()
  endif()
  if(junit)
    file(MAKE_DIRECTORY "${junit}")
  endif()
  cmake_language(EVAL CODE "${calls}")
endfunction()

cmake_policy(POP)
