# Install rules, the Debian package and the tarball. The program and the library find each other by relative path, so the
# folders are always bin/ and lib/, and no installed file names the prefix: the tree can be moved.

include(CMakePackageConfigHelpers)

install(TARGETS ${reweave_public_targets} EXPORT reweave
        RUNTIME DESTINATION bin LIBRARY DESTINATION lib ARCHIVE DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/engine/include/reweave DESTINATION include)
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libreweave-zydis.so DESTINATION lib)
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/reweave/libtsan.so DESTINATION lib/reweave)

install(EXPORT reweave NAMESPACE reweave:: FILE reweave-targets.cmake DESTINATION lib/cmake/reweave)
write_basic_package_version_file(reweave-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES reweave-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/reweave-config-version.cmake
              ${reweave_public_modules} DESTINATION lib/cmake/reweave)

configure_file(reweave.pc.in reweave.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/reweave.pc DESTINATION lib/pkgconfig)

add_custom_command(
  OUTPUT reweave.1.gz
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:reweave_cli> -DVERSION=${PROJECT_VERSION}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/manual.cmake
  COMMAND gzip -9nf reweave.1
  DEPENDS reweave_cli manual.cmake reweave.1.in
  VERBATIM)
add_custom_target(reweave_manual ALL DEPENDS reweave.1.gz)
add_dependencies(reweave_product reweave_manual)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/reweave.1.gz DESTINATION share/man/man1)

install(FILES completion.bash RENAME reweave DESTINATION share/bash-completion/completions)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples DESTINATION share/doc/reweave
        USE_SOURCE_PERMISSIONS)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/reweave OPTIONAL)
install(FILES ${PROJECT_SOURCE_DIR}/proto/v1/recording.proto DESTINATION share/reweave/proto/v1)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_FILE_NAME reweave-${PROJECT_VERSION}-linux-x86_64)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/bundle.cmake)
  # A file of each library that is built into the program or the engine.
  find_file(REWEAVE_CLI11_HEADER CLI/App.hpp)
  find_file(REWEAVE_JSON_HEADER nlohmann/json.hpp)
  find_file(REWEAVE_RAPIDCHECK_HEADER rapidcheck.h)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a OUTPUT_VARIABLE runtime
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(CPACK_REWEAVE_BUILT_IN ${REWEAVE_BOOST_FIBER} ${REWEAVE_ZYDIS} ${REWEAVE_CLI11_HEADER} ${REWEAVE_JSON_HEADER}
                             ${REWEAVE_RAPIDCHECK_HEADER} ${runtime})
  set(CPACK_PACKAGE_CONTACT "The reweave developers" CACHE STRING "The package's Maintainer field")
  set(CPACK_PACKAGE_DESCRIPTION "reweave runs a concurrent program on fibers under virtual time, searches its
schedules for one that fails, shrinks that schedule, and replays it exactly.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdb, libgtest-dev, librapidcheck-dev")
  include(CPack)
endif()
