reweave_test(LIBRARIES reweave::reweave rapidcheck)

foreach(example ttl_cache outside_channel deadlock)
  reweave_test_program(${example} SOURCES ${PROJECT_SOURCE_DIR}/examples/bubbles/${example}.cpp
                       LIBRARIES reweave::reweave)
endforeach()
reweave_test_program(property SOURCES ${PROJECT_SOURCE_DIR}/examples/bubbles/property.cpp OPTIONS -O0
                     LIBRARIES reweave::reweave rapidcheck)
reweave_test_program(suite OPTIONS -O0 LIBRARIES reweave::gtest)
reweave_test_program(bare_gtest OPTIONS -O0 LIBRARIES reweave::reweave GTest::gtest_main)
reweave_test_program(calls OPTIONS -O0 LIBRARIES reweave::reweave)
reweave_test_program(sanitized OPTIONS -O0 -fsanitize=address,undefined LIBRARIES reweave::reweave)
target_link_options(library_sanitized PRIVATE -fsanitize=address,undefined)

reweave_test_program(plain_c SOURCES programs/plain_c.c OPTIONS -std=c99 -pedantic-errors -Wstrict-prototypes
                     LIBRARIES reweave::reweave)
reweave_test_program(own_runtime OPTIONS -O0 LIBRARIES reweave::reweave)
# Hiding its copy of libstdc++ keeps the engine from using that too.
target_link_options(library_own_runtime PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
reweave_test_program(no_exceptions SOURCES programs/own_runtime.cpp OPTIONS -O0 -fno-exceptions -fno-rtti
                     LIBRARIES reweave::reweave)
