reweave_test(LIBRARIES rapidcheck TIMEOUT 180)

foreach(name endings interpreter thread_locals exceptions_in_flight std_toolbox ttl_cache idle_worker spin_wait)
  reweave_test_program(${name} OPTIONS -O0)
endforeach()
foreach(level O0 O2)
  reweave_test_program(loops_${level} SOURCES programs/loops.c OPTIONS -${level})
endforeach()
reweave_test_program(static SOURCES programs/spin_wait.cpp OPTIONS -O0 LIBRARIES -static)

foreach(name philosophers pool_lost_wakeup notify_after_destroy stdin_reader spin_forever outside_holds_clock)
  reweave_test_program(${name} SOURCES ${PROJECT_SOURCE_DIR}/examples/bugs/${name}.cpp OPTIONS -O0)
  reweave_test_program(${name}_fixed SOURCES ${PROJECT_SOURCE_DIR}/examples/bugs/${name}.cpp OPTIONS -O0
                       DEFINES FIXED)
endforeach()
reweave_test_program(leveldb_compact SOURCES ${PROJECT_SOURCE_DIR}/examples/leveldb_compact.cpp OPTIONS -O0
                     LIBRARIES leveldb)
