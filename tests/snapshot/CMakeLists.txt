reweave_test(TIMEOUT 180)

reweave_test_program(generated SOURCES programs/generated.c DEFINES _GNU_SOURCE LIBRARIES m)
reweave_test_program(generated_instrumented SOURCES programs/generated.c DEFINES _GNU_SOURCE LIBRARIES m)
reweave_instrument(snapshot_generated_instrumented)
reweave_test_program(scenes SOURCES programs/scenes.c DEFINES _GNU_SOURCE)
