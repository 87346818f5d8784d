# Tests of the pure parts, which start no process.
reweave_test(LIBRARIES reweave_replay)
