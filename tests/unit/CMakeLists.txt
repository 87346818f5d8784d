# Tests of the pure parts, which start no process.

# The engine's own objects, but for the folders that interpose functions or serve a supervisor.
add_library(unit_engine STATIC
  "$<FILTER:$<TARGET_OBJECTS:reweave>,EXCLUDE,_engine_(interpose|memory_hooks|library|worker)_cxx>")
set_target_properties(unit_engine PROPERTIES LINKER_LANGUAGE CXX)
add_dependencies(unit_engine reweave)
target_link_libraries(unit_engine PUBLIC reweave_private_libraries)

reweave_test(LIBRARIES reweave_replay unit_engine)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME unit.Layers COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tools/layers_test.py)
set_tests_properties(unit.Layers PROPERTIES LABELS unit)
