find_package(absl REQUIRED)

reweave_test()

function(system_library name kind)
  add_library(system_${name} ${kind} programs/${name}.cpp)
  set_target_properties(system_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${REWEAVE_PROGRAMS_DIR}/system)
endfunction()
system_library(module MODULE)
system_library(early_thread SHARED)

# The larger programs are not optimised, which would only make them slow to build.
file(GLOB scenarios CONFIGURE_DEPENDS programs/scenarios/*.c programs/scenarios/*.cpp)
reweave_test_program(scenarios SOURCES ${scenarios} OPTIONS -O0 DEFINES MODULE_PATH="$<TARGET_FILE:system_module>")
add_dependencies(system_scenarios system_module)
reweave_test_program(conduct OPTIONS -O0)
reweave_test_program(descriptor_verdicts OPTIONS -O0)
reweave_test_program(random_calls OPTIONS -O0)
reweave_test_program(early LIBRARIES system_early_thread)
reweave_test_program(asio_echo OPTIONS -O0)
reweave_test_program(leveldb_on_disk LIBRARIES leveldb)
reweave_test_program(abseil_mutex OPTIONS -O0 LIBRARIES absl::synchronization)
reweave_test_program(openmp_loop OPTIONS -fopenmp LIBRARIES -fopenmp)
reweave_test_program(plain_gtest OPTIONS -O0 LIBRARIES GTest::gtest_main)
