# How reweave's own targets are declared. Each folder is a target made of all the sources below it.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

# The program finds the library, and the library the program, by relative path: keep the installed layout.
set(reweave_output ${PROJECT_BINARY_DIR})
get_property(reweave_has_many_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(reweave_has_many_configurations)
  string(APPEND reweave_output /$<CONFIG>)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${reweave_output}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${reweave_output}/lib)

# Include paths and warnings for everything that is not a user's code.
add_library(reweave_internal INTERFACE)
target_include_directories(reweave_internal INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/engine/include)
target_compile_options(reweave_internal INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                       $<$<BOOL:${REWEAVE_WERROR}>:-Werror>)
# GCC 12 wrongly warns of overlapping copies in `"text" + std::string`.
target_compile_options(reweave_internal INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

# Whatever makes headers adds itself to this target's dependencies, so that clang-tidy can run without a build.
add_custom_target(reweave_generated)

function(reweave_sources variable)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.cpp)
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# Compiles each folder of a target as one translation unit. Nearly all of a small file's time goes to the standard
# library's headers, so this is three times as fast. In return, private names must be unique within their folder.
function(reweave_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes an included source for a header, whose private types every user would see differently.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# reweave_component(NAME LIBRARIES...): a static library of the current folder's sources.
function(reweave_component name)
  reweave_sources(sources)
  add_library(${name} STATIC ${sources})
  reweave_compile_by_folder(${name})
  target_link_libraries(${name} PUBLIC reweave_internal ${ARGN})
  # The supervisor mostly waits for workers, so more optimisation would only make the build longer.
  target_compile_options(${name} PRIVATE $<$<OR:$<CONFIG:Release>,$<NOT:$<BOOL:${PROJECT_IS_TOP_LEVEL}>>>:-O1>)
endfunction()
