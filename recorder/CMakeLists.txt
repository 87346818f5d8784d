find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(REWEAVE_RECORDER_DEPENDENCIES REQUIRED IMPORTED_TARGET GLOBAL lmdb libdw libelf libzstd libxxhash)

reweave_component(reweave_recorder fmt::fmt)
target_link_libraries(reweave_recorder PRIVATE reweave_proto PkgConfig::REWEAVE_RECORDER_DEPENDENCIES)
