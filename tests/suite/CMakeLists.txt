# `reweave suite`, and what reweave makes of the four frameworks.
find_package(Boost CONFIG REQUIRED COMPONENTS unit_test_framework)
find_package(Catch2 REQUIRED)

reweave_test(LIBRARIES reweave_replay pugixml TIMEOUT 180)

add_library(suite_work STATIC programs/work.c)
target_compile_options(suite_work PRIVATE -O0 -g)

reweave_test_program(with_gtest OPTIONS -O0 LIBRARIES suite_work GTest::gtest_main)
reweave_test_program(with_catch2 OPTIONS -O0 LIBRARIES suite_work Catch2::Catch2WithMain)
reweave_test_program(with_doctest OPTIONS -O0 LIBRARIES suite_work reweave::reweave)
reweave_test_program(with_boost OPTIONS -O0 LIBRARIES suite_work Boost::unit_test_framework)
reweave_test_program(plain SOURCES programs/plain.c OPTIONS -O0 LIBRARIES suite_work)
