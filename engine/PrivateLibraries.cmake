# The libraries that the engine uses, linked so that the tested program never meets them: see "What the engine
# keeps to itself" in docs/architecture.md.

# Boost's own CMake targets are not used, since a project that includes this one may have made them shared.
find_path(REWEAVE_BOOST_HEADERS boost/fiber/context.hpp HINTS ${BOOST_ROOT} ${Boost_ROOT} PATH_SUFFIXES include
          REQUIRED)
find_library(REWEAVE_BOOST_FIBER libboost_fiber.a HINTS ${REWEAVE_BOOST_HEADERS}/../lib REQUIRED)
find_library(REWEAVE_BOOST_CONTEXT libboost_context.a HINTS ${REWEAVE_BOOST_HEADERS}/../lib REQUIRED)
# Debian has no pkg-config file for it, and its CMake package would link a library that it does not use.
find_library(REWEAVE_ZYDIS libZydis.so REQUIRED)
find_path(REWEAVE_ZYDIS_HEADERS Zydis/Decoder.h REQUIRED)

add_executable(reweave_edit_elf ${PROJECT_SOURCE_DIR}/tools/edit_elf.cpp)
set_target_properties(reweave_edit_elf PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(reweave_edit_elf PRIVATE -O0)
target_link_libraries(reweave_edit_elf PRIVATE reweave_internal)

function(reweave_private_copy edit original copy)
  add_custom_command(OUTPUT ${copy}
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
                     COMMAND reweave_edit_elf ${edit} ${original} ${copy}
                     DEPENDS reweave_edit_elf ${original} VERBATIM)
endfunction()

set(fiber_copy ${CMAKE_CURRENT_BINARY_DIR}/libprivate_fiber.a)
set(zydis_copy ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libreweave-zydis.so)
reweave_private_copy(place-thread-locals ${REWEAVE_BOOST_FIBER} ${fiber_copy})
reweave_private_copy(hide-exports ${REWEAVE_ZYDIS} ${zydis_copy})
add_custom_target(reweave_private_copies DEPENDS ${fiber_copy} ${zydis_copy})
add_dependencies(reweave reweave_private_copies)

target_include_directories(reweave SYSTEM PRIVATE ${REWEAVE_BOOST_HEADERS} ${REWEAVE_ZYDIS_HEADERS})
target_compile_definitions(reweave PRIVATE ZYDIS_STATIC_BUILD)
set_target_properties(reweave PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
target_link_options(reweave PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:--gc-sections)

# The unit tests link the engine's objects, and so need this too.
add_library(reweave_private_libraries INTERFACE)
target_link_libraries(reweave PRIVATE $<BUILD_INTERFACE:reweave_private_libraries>)
target_link_libraries(reweave_private_libraries INTERFACE ${fiber_copy} ${REWEAVE_BOOST_CONTEXT})
target_link_directories(reweave_private_libraries INTERFACE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_link_options(reweave_private_libraries INTERFACE LINKER:--push-state,--no-as-needed,-lreweave-zydis,--pop-state)
# The list is that of platform/unwinder.cpp.
foreach(name Backtrace DeleteException GetCFA GetDataRelBase GetGR GetIP GetIPInfo GetLanguageSpecificData
             GetRegionStart GetTextRelBase RaiseException Resume Resume_or_Rethrow SetGR SetIP)
  target_link_options(reweave_private_libraries INTERFACE LINKER:--wrap=_Unwind_${name})
endforeach()
