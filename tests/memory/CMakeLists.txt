reweave_test(LIBRARIES reweave_replay)

find_program(REWEAVE_CLANG clang++ REQUIRED)
find_package(absl REQUIRED)

# Builds NAME with reweave_instrument, and NAME_clang with `reweave cc clang++` and the FLAGS that follow.
function(memory_program name)
  reweave_test_program(${name})
  reweave_instrument(memory_${name})
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/${name}.cpp)
  set(program ${REWEAVE_PROGRAMS_DIR}/memory/${name}_clang)
  # Only the link waits for the engine, so that a change to the engine does not compile the source again.
  add_custom_command(
    OUTPUT ${name}_clang.o
    COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/reweave cc ${REWEAVE_CLANG} -std=c++20 -O1 -g -I${PROJECT_SOURCE_DIR}
            -c ${source} -o ${name}_clang.o
    DEPENDS ${source} programs/scenario.h programs/sharing.h programs/correct_libraries.h
            ${PROJECT_SOURCE_DIR}/cli/compile.cpp
    VERBATIM)
  add_custom_command(
    OUTPUT ${program}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${REWEAVE_PROGRAMS_DIR}/memory
    COMMAND reweave_cli cc ${REWEAVE_CLANG} ${name}_clang.o -o ${program} -pthread ${ARGN}
    DEPENDS ${name}_clang.o
    VERBATIM)
  add_custom_target(memory_${name}_clang DEPENDS ${program})
  add_dependencies(memory_${name}_clang reweave_cli)
  add_dependencies(memory_programs memory_${name}_clang)
endfunction()

memory_program(bugs)
memory_program(correct $<TARGET_FILE:absl::base> $<TARGET_FILE:absl::spinlock_wait>
               $<TARGET_FILE:absl::raw_logging_internal> -latomic)
target_link_libraries(memory_correct PRIVATE absl::base atomic)
foreach(name bugs correct)
  target_include_directories(memory_${name} PRIVATE ${PROJECT_SOURCE_DIR})
endforeach()

reweave_test_program(abseil LIBRARIES absl::synchronization)
reweave_instrument(memory_abseil)
target_include_directories(memory_abseil PRIVATE ${PROJECT_SOURCE_DIR})

# The oracle itself must be invisible to the detector.
add_library(memory_oracle_operations STATIC programs/oracle_operations.cpp)
target_compile_options(memory_oracle_operations PRIVATE -O1 -g)
reweave_instrument(memory_oracle_operations)
reweave_test_program(oracle LIBRARIES memory_oracle_operations)

reweave_test_program(bubbles LIBRARIES reweave::reweave)
reweave_instrument(memory_bubbles)

add_library(memory_allocators OBJECT programs/allocators.cpp)
target_compile_options(memory_allocators PRIVATE -O1 -g)
target_include_directories(memory_allocators PRIVATE ${PROJECT_SOURCE_DIR})
reweave_instrument(memory_allocators)
foreach(library tcmalloc_minimal mimalloc jemalloc)
  reweave_test_program(${library} SOURCES $<TARGET_OBJECTS:memory_allocators>)
  reweave_instrument(memory_${library})
  target_link_libraries(memory_${library} PRIVATE ${library})
endforeach()

reweave_test_program(weak SOURCES programs/weak.c)
reweave_instrument(memory_weak)
reweave_test_program(litmus LIBRARIES reweave::reweave)
target_include_directories(memory_litmus PRIVATE ${PROJECT_SOURCE_DIR})

foreach(kind shared static)
  string(TOUPPER ${kind} type)
  add_library(memory_plain_${kind} ${type} programs/plain_library.c)
  set_target_properties(memory_plain_${kind} PROPERTIES C_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${REWEAVE_PROGRAMS_DIR}/memory)
  target_include_directories(memory_plain_${kind} PUBLIC ${PROJECT_SOURCE_DIR})
  reweave_test_program(beside_${kind} SOURCES programs/beside_library.c LIBRARIES memory_plain_${kind})
  reweave_instrument(memory_beside_${kind})
endforeach()
