# What another project sees, under the same names from add_subdirectory or FetchContent as from find_package:
# the targets reweave::reweave, reweave::gtest and reweave::cli, and the functions in cmake/Reweave*.cmake.

set_target_properties(reweave_cli PROPERTIES EXPORT_NAME cli)
add_executable(reweave::cli ALIAS reweave_cli)

set(reweave_public_targets reweave reweave_cli)
if(TARGET reweave_gtest)
  set_target_properties(reweave_gtest PROPERTIES EXPORT_NAME gtest)
  add_library(reweave::gtest ALIAS reweave_gtest)
  list(APPEND reweave_public_targets reweave_gtest)
endif()

# The library starts the program as its supervisor, so building a user of the one must build the other.
add_library(reweave_supervisor INTERFACE)
add_dependencies(reweave_supervisor reweave_cli)
target_link_libraries(reweave INTERFACE $<BUILD_INTERFACE:reweave_supervisor>)

# Everything that gets installed.
add_custom_target(reweave_product)
add_dependencies(reweave_product ${reweave_public_targets})

file(GLOB reweave_public_modules CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/Reweave*.cmake)
foreach(module IN LISTS reweave_public_modules)
  include(${module})
endforeach()
