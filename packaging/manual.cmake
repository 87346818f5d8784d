# Writes reweave.1 in the current folder. Its list of commands is the program's own help, so it cannot go stale.
# Takes PROGRAM and VERSION.

function(help_of variable)
  execute_process(COMMAND ${PROGRAM} ${ARGN} --help OUTPUT_VARIABLE text OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

help_of(overview)
string(REGEX MATCH "Subcommands:(\n [^\n]*)+" overview "${overview}")
string(REGEX MATCHALL "\n  [a-z]+" commands "${overview}")
if(NOT commands)
  message(FATAL_ERROR "reweave --help lists no commands")
endif()
foreach(command IN LISTS commands)
  string(STRIP "${command}" command)
  if(command STREQUAL "cc")
    continue() # Its arguments are the compiler's. The template describes it.
  endif()
  help_of(text ${command})
  # From CLI11's layout to roff: a description, a usage line, and indented options under headings.
  string(REPLACE "\\" "\\e" text "\n${text}")
  string(REGEX REPLACE "\n([.'])" "\n\\\\&\\1" text "${text}")
  string(REGEX REPLACE "\n  -h,--help[^\n]*" "" text "${text}")
  string(REGEX REPLACE "\n(Options|Positionals):" "" text "${text}")
  string(REGEX REPLACE "\nUsage: [^ \n]*reweave([^\n]*)" "\n.PP\n\\\\fBreweave\\1\\\\fR" text "${text}")
  string(REGEX REPLACE "\n  ([^ \n]+( [^ \n]+)*)[ \n]  *" "\n.TP\n\\\\fB\\1\\\\fR\n" text "${text}")
  string(REGEX REPLACE "\n[ \n]+" "\n" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  string(APPEND COMMANDS ".SS ${command}${text}\n")
endforeach()
string(STRIP "${COMMANDS}" COMMANDS)

configure_file(${CMAKE_CURRENT_LIST_DIR}/reweave.1.in reweave.1 @ONLY)
