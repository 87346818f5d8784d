reweave_sources(sources)
add_library(reweave SHARED ${sources})
reweave_compile_by_folder(reweave)
add_library(reweave::reweave ALIAS reweave)
set_target_properties(reweave PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(reweave PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(reweave PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(reweave PUBLIC cxx_std_20)
target_link_libraries(reweave PRIVATE $<BUILD_INTERFACE:reweave_internal>)
include(PrivateLibraries.cmake)
# A compiler that brings an older glibc to link against, as conda-forge's do, cannot resolve the engine's imports.
add_custom_command(TARGET reweave POST_BUILD VERBATIM
                   COMMAND reweave_edit_elf weaken-imports $<TARGET_FILE:reweave> $<TARGET_FILE:reweave>)
# Fortified headers define inline versions of functions that the engine interposes.
target_compile_options(reweave PRIVATE -U_FORTIFY_SOURCE -fno-plt -fno-semantic-interposition
                       $<$<CONFIG:Release>:-O2>)
# The processes of a run share state that points to the engine's code, so each must load it at one address.
target_link_options(reweave PRIVATE LINKER:-Ttext-segment=0x2e0e00000000)
# Binding at load time spares every forked worker from doing it again.
target_link_options(reweave PRIVATE LINKER:-z,now LINKER:-z,defs)

# Only headers: the user's own GoogleTest is the one that gets linked. Its main is taken if there is no other.
if(PROJECT_IS_TOP_LEVEL)
  find_package(GTest QUIET)
endif()
add_library(reweave_gtest INTERFACE)
target_compile_definitions(reweave_gtest INTERFACE REWEAVE_WITH_GTEST)
target_link_libraries(reweave_gtest INTERFACE reweave $<TARGET_NAME_IF_EXISTS:GTest::gtest_main>
                      $<TARGET_NAME_IF_EXISTS:GTest::gtest>)

# What GCC finds for -ltsan when it links an instrumented program: see cli/compile.cpp.
file(GENERATE OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/reweave/libtsan.so
     CONTENT "/* An empty linker script. libreweave.so has ThreadSanitizer's entry points. */\n")
