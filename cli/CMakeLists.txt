find_package(CLI11 REQUIRED)

reweave_sources(sources)
add_executable(reweave_cli ${sources})
reweave_compile_by_folder(reweave_cli)
set_target_properties(reweave_cli PROPERTIES OUTPUT_NAME reweave)
target_link_libraries(reweave_cli PRIVATE reweave_replay CLI11::CLI11)
target_compile_definitions(reweave_cli PRIVATE REWEAVE_VERSION="${PROJECT_VERSION}")
add_dependencies(reweave_cli reweave)
# Where the tarball has the program's libraries. Only the old kind of search path serves their own needs too.
set_property(TARGET reweave_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/../lib/reweave/bundled)
target_link_options(reweave_cli PRIVATE LINKER:--disable-new-dtags)
# It only parses arguments, and optimising CLI11 would take half of the whole build.
target_compile_options(reweave_cli PRIVATE -O0)
