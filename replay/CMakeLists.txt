find_package(rapidcheck REQUIRED)
find_package(Threads REQUIRED)

reweave_component(reweave_replay reweave_report reweave_recorder rapidcheck Threads::Threads)
target_link_libraries(reweave_replay PRIVATE PkgConfig::REWEAVE_RECORDER_DEPENDENCIES)
# GCC 12 loses track of whether an rc::Maybe is set.
target_compile_options(reweave_replay PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# gdb's commands are compiled into the program, so that `debug` needs no installed files.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS commands/gdb_commands.py)
file(READ commands/gdb_commands.py debugger_commands)
configure_file(commands/gdb_commands.h.in generated/replay/commands/gdb_commands.h @ONLY)
target_include_directories(reweave_replay PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
