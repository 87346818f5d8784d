reweave_test()

set(bugs ${PROJECT_SOURCE_DIR}/examples/bugs)
reweave_test_program(orders OPTIONS -O0)
reweave_test_program(stages SOURCES ${bugs}/stages.cpp DEFINES N=100)
reweave_test_program(mixed_state SOURCES ${bugs}/mixed_state.cpp DEFINES N=100)
reweave_instrument(search_mixed_state)
reweave_test_program(sleep_as_sync SOURCES ${bugs}/sleep_as_sync.cpp OPTIONS -O0)
reweave_test_program(sleep_as_sync_fixed SOURCES ${bugs}/sleep_as_sync.cpp OPTIONS -O0 DEFINES FIXED)
