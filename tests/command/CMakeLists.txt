# Commands as people type them in a shell: wrappers, files, input, limits and replay elsewhere.
reweave_test()

reweave_test_program(scene SOURCES programs/scene.c OPTIONS -O0)
reweave_test_program(no_personality SOURCES programs/no_personality.c OPTIONS -O0)
reweave_test_program(lost_update_gtest OPTIONS -O0 LIBRARIES GTest::gtest_main)
reweave_test_program(untraced SOURCES programs/untraced.c OPTIONS -O0)
reweave_instrument(command_untraced)

add_library(command_first_cpu SHARED programs/first_cpu.c)
set_target_properties(command_first_cpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${REWEAVE_PROGRAMS_DIR}/command)
reweave_test_program(layout SOURCES programs/layout.c OPTIONS -O0 LIBRARIES command_first_cpu)
reweave_test_program(dates SOURCES programs/dates.c OPTIONS -O0)
