# The engine beside the system's own toolchain. tests/distro builds some of these programs with others.
find_package(Boost CONFIG REQUIRED COMPONENTS fiber)

reweave_test()

reweave_test_program(standard_library OPTIONS -O0)
add_library(toolchains_instrumented_uses OBJECT programs/standard_library.cpp)
target_compile_options(toolchains_instrumented_uses PRIVATE -O0 -g -UNDEBUG)
reweave_instrument(toolchains_instrumented_uses)
foreach(name instrumented static_runtime)
  reweave_test_program(${name} SOURCES $<TARGET_OBJECTS:toolchains_instrumented_uses>)
  reweave_instrument(toolchains_${name})
endforeach()
foreach(name standard_library instrumented static_runtime)
  target_link_libraries(toolchains_${name} PRIVATE atomic)
endforeach()
target_link_options(toolchains_static_runtime PRIVATE -static-libstdc++ -static-libgcc)

reweave_test_program(latch_race)
reweave_test_program(wide_atomic SOURCES programs/wide_atomic.c)
reweave_instrument(toolchains_latch_race toolchains_wide_atomic)

reweave_test_program(own_boost OPTIONS -O0 LIBRARIES Boost::fiber)
reweave_test_program(same_names SOURCES programs/same_names.c)
set_target_properties(toolchains_same_names PROPERTIES ENABLE_EXPORTS ON)

add_library(toolchains_plugin MODULE programs/plugin.cpp)
add_library(toolchains_other_glibc SHARED programs/other_glibc.c)
set_target_properties(toolchains_plugin toolchains_other_glibc PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${REWEAVE_PROGRAMS_DIR}/toolchains)
reweave_test_program(plugin_loader SOURCES programs/plugin_loader.c)
add_dependencies(toolchains_programs toolchains_plugin)

reweave_test_program(cancellation SOURCES programs/cancellation.c OPTIONS -O2 -D_FORTIFY_SOURCE=2)
reweave_test_program(with_other_glibc SOURCES programs/cancellation.c
                     LIBRARIES -Wl,--no-as-needed toolchains_other_glibc)
reweave_test_program(exit_with_streams SOURCES programs/exit_with_streams.c)
reweave_test_program(parent SOURCES programs/parent.c)
reweave_test_program(glibc_random SOURCES programs/glibc_random.c)
reweave_test_program(random_bubble OPTIONS -O0 LIBRARIES reweave::reweave)
