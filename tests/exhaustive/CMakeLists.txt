reweave_test(LIBRARIES reweave_replay rapidcheck TIMEOUT 300)
# It supervises runs itself, and a supervisor looks for the engine in ../lib.
set_target_properties(exhaustive_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

reweave_test_program(interpreter LIBRARIES reweave::reweave)
reweave_test_program(traces LIBRARIES reweave::reweave)
reweave_test_program(bodies LIBRARIES reweave::reweave)
reweave_test_program(plain)
reweave_test_program(locks)
reweave_test_program(atomics)
reweave_instrument(exhaustive_interpreter exhaustive_traces exhaustive_atomics)
