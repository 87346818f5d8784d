# One libFuzzer program for each NAME_fuzzer.cpp. The target `fuzz` runs each for REWEAVE_FUZZ_SECONDS, on a
# corpus that lasts in the build folder. An input that fails is saved there as crash-*.

set(REWEAVE_FUZZ_SECONDS 60 CACHE STRING "How long each fuzzer runs")

add_library(fuzz_common STATIC common.cpp)
target_link_libraries(fuzz_common PUBLIC reweave_replay reweave_proto)

add_executable(fuzz_seeds seeds.cpp)
target_link_libraries(fuzz_seeds PRIVATE fuzz_common)
set(commands COMMAND fuzz_seeds ${PROJECT_SOURCE_DIR}/tests/archive/format_v1 corpus)

foreach(name file message schedule)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE fuzz_common)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  list(APPEND commands COMMAND ${name}_fuzzer corpus/${name} -max_total_time=${REWEAVE_FUZZ_SECONDS}
       -max_len=8192 -timeout=20 -verbosity=0 -print_funcs=0 -print_final_stats=1)
endforeach()

add_custom_target(fuzz ${commands} USES_TERMINAL VERBATIM)
