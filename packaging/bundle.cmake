# CPack runs this on the staged files, on Debian. It gives the tarball every library that the program loads, apart
# from glibc, and gives both packages the licences of the libraries that they hold.

cmake_minimum_required(VERSION 3.22)

set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(held ${CPACK_REWEAVE_BUILT_IN})
# CPack would warn that libreweave-zydis.so has no soname, which is on purpose.
set(CMAKE_SUPPRESS_DEVELOPER_WARNINGS ON CACHE INTERNAL "")

if(CPACK_GENERATOR STREQUAL TGZ)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${prefix}/bin/reweave RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so")
  file(MAKE_DIRECTORY ${prefix}/lib/reweave/bundled)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE ${library} ${prefix}/lib/reweave/bundled/${name})
  endforeach()
  list(APPEND held ${libraries})
  file(COPY /usr/share/common-licenses DESTINATION ${prefix}/share/doc/reweave/licences)
endif()

foreach(file IN LISTS held)
  # dpkg may know a file by its name in /lib or in /usr/lib.
  file(REAL_PATH ${file} file)
  string(REGEX REPLACE "^/usr/" "*/" pattern ${file})
  execute_process(COMMAND dpkg-query --search ${pattern} OUTPUT_VARIABLE owner COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "^([^:]+)(:[a-z0-9]+)?" package ${owner})
  set(folder /usr/share/doc/${CMAKE_MATCH_1})
  execute_process(COMMAND dpkg-query --show [[--showformat=${source:Package}_${source:Version}]] ${package}
                  OUTPUT_VARIABLE source COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "_[0-9]+:" "_" source ${source})
  file(MAKE_DIRECTORY ${prefix}/share/doc/reweave/licences)
  file(COPY_FILE ${folder}/copyright ${prefix}/share/doc/reweave/licences/${source}.txt)
endforeach()
