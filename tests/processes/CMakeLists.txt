# Child processes under the run's scheduler: what they share, their verdicts, and that none is left behind.
reweave_test()

set(scenes programs/family.c programs/faithful.c programs/verdicts.c)
reweave_test_program(family SOURCES ${scenes} OPTIONS -O0 DEFINES _GNU_SOURCE)
reweave_test_program(family_static SOURCES ${scenes} OPTIONS -O0 DEFINES _GNU_SOURCE LIBRARIES -static)
reweave_test_program(family_instrumented SOURCES ${scenes} OPTIONS -O0 DEFINES _GNU_SOURCE)
reweave_instrument(processes_family_instrumented)
reweave_test_program(family_sanitized SOURCES ${scenes} OPTIONS -O0 -fsanitize=address DEFINES _GNU_SOURCE
                     LIBRARIES -fsanitize=address)
reweave_test_program(death_gtest OPTIONS -O0 LIBRARIES GTest::gtest_main)

add_library(processes_lookup_library SHARED programs/next_lookup.c)
target_compile_definitions(processes_lookup_library PRIVATE _GNU_SOURCE LIBRARY)
set_target_properties(processes_lookup_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${REWEAVE_PROGRAMS_DIR}/processes)
reweave_test_program(next_lookup SOURCES programs/next_lookup.c LIBRARIES processes_lookup_library)
