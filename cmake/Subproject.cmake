# Inside another project, by FetchContent or add_subdirectory, reweave is still built as it is released.
# That project's settings are meant for its own code: with a sanitizer the engine would intercept itself, and
# without optimisation it would be ten times slower. Nothing here reaches outside reweave's folders.

set_directory_properties(PROPERTIES COMPILE_DEFINITIONS "" COMPILE_OPTIONS "" LINK_OPTIONS "")
# CMAKE_CXX_FLAGS may also describe the toolchain, so it is overridden rather than dropped.
add_compile_options(-O2 -g0 -w -fexceptions -frtti -fno-lto -fno-sanitize=all)
add_compile_definitions(NDEBUG)
add_link_options(-fno-sanitize=all)

string(TOUPPER "${CMAKE_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}" reweave_configurations)
foreach(configuration IN LISTS reweave_configurations)
  foreach(setting INTERPROCEDURAL_OPTIMIZATION RUNTIME_OUTPUT_DIRECTORY LIBRARY_OUTPUT_DIRECTORY)
    unset(CMAKE_${setting}_${configuration})
  endforeach()
  set(CMAKE_${configuration}_POSTFIX "")
endforeach()
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_CXX_CLANG_TIDY "")
