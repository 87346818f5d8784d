# find_package(reweave) gives the targets reweave::reweave, reweave::gtest and reweave::cli, and the functions
# in the Reweave*.cmake files beside this one.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
# Only users of reweave::gtest need GoogleTest, and they may bring their own.
if(NOT TARGET GTest::gtest)
  find_package(GTest QUIET)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/reweave-targets.cmake")

file(GLOB reweave_modules "${CMAKE_CURRENT_LIST_DIR}/Reweave*.cmake")
foreach(reweave_module IN LISTS reweave_modules)
  include("${reweave_module}")
endforeach()
unset(reweave_modules)
