reweave_test(LIBRARIES reweave_replay)

reweave_test_program(locked SOURCES programs/locked.c)
reweave_test_program(locked_moved SOURCES programs/locked.c DEFINES MOVED OPTIONS -O2)
reweave_test_program(locked_stripped SOURCES programs/locked.c OPTIONS -fno-pie)
target_link_options(sites_locked_stripped PRIVATE -s -no-pie)
reweave_test_program(explored LIBRARIES reweave::reweave)

add_library(sites_plugin MODULE programs/plugin.c)
set_target_properties(sites_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${REWEAVE_PROGRAMS_DIR}/sites)
target_link_options(sites_plugin PRIVATE -s)
add_dependencies(sites_programs sites_plugin)

# Builds NAME with clang, which links a sanitizer statically and has LLVM's OpenMP.
find_program(REWEAVE_CLANG_C clang REQUIRED)
function(sites_clang_program name source)
  set(program ${REWEAVE_PROGRAMS_DIR}/sites/${name})
  add_custom_command(
    OUTPUT ${program}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${REWEAVE_PROGRAMS_DIR}/sites
    COMMAND ${REWEAVE_CLANG_C} -O1 -g ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${program} -pthread ${ARGN}
    DEPENDS ${source}
    VERBATIM)
  add_custom_target(sites_${name} DEPENDS ${program})
  add_dependencies(sites_programs sites_${name})
endfunction()

sites_clang_program(locked_sanitized programs/locked.c -fsanitize=address)
sites_clang_program(parallel programs/parallel.c -fopenmp)
