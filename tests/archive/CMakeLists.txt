reweave_test(LIBRARIES reweave_recorder reweave_proto rapidcheck PkgConfig::REWEAVE_RECORDER_DEPENDENCIES)

reweave_test_program(lock_order)

add_library(archive_faulty_disk MODULE programs/faulty_disk.cpp)
set_target_properties(archive_faulty_disk PROPERTIES PREFIX "" OUTPUT_NAME faulty_disk
                      LIBRARY_OUTPUT_DIRECTORY ${REWEAVE_PROGRAMS_DIR}/archive)
add_dependencies(archive_programs archive_faulty_disk)
