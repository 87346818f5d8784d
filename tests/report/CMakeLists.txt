reweave_test(LIBRARIES reweave_replay pugixml TIMEOUT 180)
reweave_test_program(backwards OPTIONS -O0)
reweave_test_program(bank OPTIONS -O0)
reweave_test_program(bank_logging SOURCES programs/bank.cpp DEFINES LOGGING OPTIONS -O2)
reweave_test_program(bank_suite LIBRARIES GTest::gtest_main)
reweave_test_program(jobs OPTIONS -O0)
reweave_test_program(jobs_optimised SOURCES programs/jobs.cpp OPTIONS -O2)
reweave_test_program(mishaps OPTIONS -O0)
reweave_test_program(pipeline OPTIONS -O0 LIBRARIES reweave::reweave)

# As a user would register a binary. tests/suite checks that such tests can fail.
reweave_discover_tests(report_bank_suite RUNS 50 SCHEDULES schedules JUNIT junit OPTIONS --seed 1 --jobs 1
                       TEST_PREFIX report.pinned. PROPERTIES LABELS report)
