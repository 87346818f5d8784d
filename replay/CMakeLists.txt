find_package(rapidcheck REQUIRED)
find_package(Threads REQUIRED)

reweave_component(reweave_replay reweave_report reweave_recorder rapidcheck Threads::Threads)
target_link_libraries(reweave_replay PRIVATE PkgConfig::REWEAVE_RECORDER_DEPENDENCIES)
# GCC 12 loses track of whether an rc::Maybe is set.
target_compile_options(reweave_replay PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# gdb's commands are compiled into the program, so that `debug` needs no installed files.
set(debugger_modules "")
foreach(module probe sites replay tasks watches travel code hits history reverse commands)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS commands/gdb/reweave_${module}.py)
  file(READ commands/gdb/reweave_${module}.py source)
  string(APPEND debugger_modules "\n    {\"reweave_${module}\", R\"python(${source})python\"},")
endforeach()
configure_file(commands/gdb_modules.h.in generated/replay/commands/gdb_modules.h @ONLY)
target_include_directories(reweave_replay PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
