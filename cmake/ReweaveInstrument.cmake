# reweave_instrument(TARGET...): builds these targets as `reweave cc` would, so that reweave sees their atomics
# and memory accesses. Whatever links one of them links the engine too. The flags are those of cli/compile.cpp.

function(reweave_instrument)
  set(expanded memcpy mempcpy memmove memset memcmp bzero strcpy stpcpy strncpy strcat strcmp strncmp)
  list(TRANSFORM expanded PREPEND -fno-builtin-)
  set(gcc $<OR:$<COMPILE_LANG_AND_ID:C,GNU>,$<COMPILE_LANG_AND_ID:CXX,GNU>>)
  set(clang $<OR:$<COMPILE_LANG_AND_ID:C,Clang>,$<COMPILE_LANG_AND_ID:CXX,Clang>>)
  set(gcc_links $<OR:$<LINK_LANG_AND_ID:C,GNU>,$<LINK_LANG_AND_ID:CXX,GNU>>)

  foreach(target IN LISTS ARGN)
    if(NOT TARGET ${target})
      message(FATAL_ERROR "reweave_instrument: there is no target named ${target}")
    endif()
    get_target_property(type ${target} TYPE)
    get_target_property(imported ${target} IMPORTED)
    if(imported OR type MATCHES "INTERFACE_LIBRARY|UTILITY")
      message(FATAL_ERROR "reweave_instrument: ${target} compiles nothing; instrument the targets that use it")
    endif()
    target_compile_options(${target} PRIVATE
      "$<${gcc}:-fsanitize=thread;-Wno-tsan;${expanded}>" "$<${clang}:-fsanitize=thread;-mcx16>")

    # GCC's link-time optimisation instruments at the link, where the empty stand-in then answers -ltsan.
    set(link_options "$<${gcc_links}:-fsanitize=thread;-L$<TARGET_FILE_DIR:reweave::reweave>/reweave>")
    # Properties are set directly, since a target may use only one of target_link_libraries' two forms.
    get_property(libraries TARGET ${target} PROPERTY LINK_LIBRARIES)
    set_property(TARGET ${target} PROPERTY LINK_LIBRARIES reweave::reweave ${libraries})
    set_property(TARGET ${target} APPEND PROPERTY LINK_OPTIONS "${link_options}")
    if(NOT type STREQUAL EXECUTABLE)
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES $<LINK_ONLY:reweave::reweave>)
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_OPTIONS "${link_options}")
    endif()
  endforeach()
endfunction()
