reweave_test()

reweave_test_program(system_calls OPTIONS -O0)
reweave_test_program(leveldb_compact SOURCES ${PROJECT_SOURCE_DIR}/examples/leveldb_compact.cpp OPTIONS -O0
                     LIBRARIES leveldb)
reweave_test_program(departures SOURCES programs/departures.c OPTIONS -O0)
reweave_test_program(weak_departures SOURCES programs/departures.c OPTIONS -O0)
reweave_instrument(pins_weak_departures)
file(GLOB bugs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/bugs/*.cpp)
foreach(source IN LISTS bugs)
  cmake_path(GET source STEM name)
  reweave_test_program(${name} SOURCES ${source} OPTIONS -O0)
endforeach()
reweave_instrument(pins_contention_counter pins_free_list_aba pins_mailbox_freed pins_mixed_state
                   pins_semaphore_oversleep)
